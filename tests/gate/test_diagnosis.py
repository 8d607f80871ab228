"""Faults that the diagnosis has no explanation for: it must find their place, and name no cause."""

import shlex
from dataclasses import dataclass

import pytest
from safetensors.torch import load_file

from helpers import attncheck
from mutation import Edit, build_all

CASE = "own/fp16/d64/q300-k300-b2-h3-split1/normal"
NORMALISE = "x *= inverse[r];"
SCALE_DK = "dk_.for_each([&](int, int, float& x) { x *= call_.scale; });"
STORE_DQ = "store_scaled(to + d, dq, call.scale);"
MASK = "  const Range rows{row, row + Rows};"


def add_to_scores(condition):
    change = "const int at = i + s.row_step(r), of = j + s.column_step(c);"
    return f"s.for_each([&](int r, int c, float& x) {{ {change} x += {condition}; }});\n{MASK}"


@dataclass
class Stranger(Edit):
    tensor: str  # the first that is wrong
    where: list
    only: set | None = None  # the tensors that are wrong, where that is part of the place
    case: str = CASE


STRANGERS = {
    "dV too large in one head": Stranger(
        "backward.cuh",
        SCALE_DK,
        SCALE_DK + "dv_.for_each([&](int, int, float& x) { x *= kv_head == 1 ? 1.25F : 1; });",
        "dV",
        ["head 1"],
        {"dV"},
    ),
    "dK negated in the last tile": Stranger(
        "backward.cuh",
        "x *= call_.scale;",
        "x *= keys_.end - keys_.begin < kKeys ? -call_.scale : call_.scale;",
        "dK",
        ["the last tile", "keys 256 to 299"],
        {"dK"},
    ),
    "dQ negated in odd channels": Stranger(
        "rowwise.cuh",
        STORE_DQ,
        "store_scaled(to + d, {dq.x, -dq.y, dq.z, -dq.w}, call.scale);",
        "dQ",
        ["channel 1 of every 2"],
        {"dQ"},
    ),
    "delta left out": Stranger(
        "rowwise.cuh", "at.index] = delta;", "at.index] = 0;", "dQ", [], {"dQ", "dK"}
    ),
    "the last channels of O halved": Stranger(
        "forward.cuh",
        "int, float& x) { " + NORMALISE,
        "int c, float& x) { " + NORMALISE + "if (o.column(c) >= 56) x /= 2;",
        "O",
        ["channels 56 to 63"],
    ),
    "one warp does not normalise": Stranger(
        "forward.cuh",
        NORMALISE,
        "if (warp_id() != 1)" + NORMALISE,
        "O",
        ["rows 32 to 63 of every 128"],
    ),
    "every sequence reads the first one's V": Stranger(
        "forward.cuh",
        "sequence.key_side<const T>(call, call.v, kv_head)",
        "Sequence(call, 0).key_side<const T>(call, call.v, kv_head)",
        "O",
        ["sequence 1"],
    ),
    "the diagonal scores too high": Stranger(
        "forward.cuh",
        MASK,
        add_to_scores("of == at + sequence.shift"),
        "O",
        ["the weight of the key on the diagonal"],
    ),
    "one key scores too high": Stranger(
        "forward.cuh", MASK, add_to_scores("of == 5 ? 2 : 0"), "O", ["the weight of key 5"]
    ),
    "empty rows hold ones": Stranger(
        "forward.cuh",
        NORMALISE,
        NORMALISE + "if (softmax.l[r] == 0) x = 1;",
        "O",
        ["rows that see no key", "rows 0 to 99"],
        {"O"},
        "own/fp16/d64/q300-k200-br-split1/normal",
    ),
}


@pytest.fixture(scope="module")
def libraries(cuda_build, tmp_path_factory):
    return build_all(tmp_path_factory.mktemp("strangers"), STRANGERS)


@pytest.mark.parametrize("name", STRANGERS)
def test_the_right_place_and_no_wrong_cause(emulate, libraries, name):
    stranger, kernel = STRANGERS[name], libraries[name].result()
    outcome = emulate("--kernel", kernel, "--case", stranger.case)
    findings = outcome.case["findings"]
    assert (findings[0]["tensor"], findings[0].get("where", [])) == (
        stranger.tensor,
        stranger.where,
    )
    assert stranger.only in (None, {finding["tensor"] for finding in findings})
    assert "cause not known" in outcome.out

    assert emulate("--kernel", kernel, "--seed", "11").causes() == set()


def rerun(command):
    return attncheck(*shlex.split(command)[1:])


def test_a_failure_is_shrunk_saved_and_replayed(emulate, libraries):
    kernel = libraries["dV too large in one head"].result()
    case = "own/bf16/d64/q150,9-k300,70-h4-br-w90,x-scale0.2-cap9-alibi-split3-strided/sink"
    shrunk = emulate("--kernel", kernel, "--case", case).case["diagnosis"]["shrunk"]
    # The fault needs a second head, and nothing else.
    assert shrunk["id"] == "own/bf16/d8/q1-k1-h2/normal"
    assert rerun(shrunk["replay"]).status == 1
    assert set(load_file(shrunk["file"])) == {"q", "k", "v", "do", "o", "lse", "dq", "dk", "dv"}
    checked = rerun(shrunk["check"])
    assert checked.status == 1
    assert "wrong: dV only" in checked.out


def test_the_diagnosis_does_not_depend_on_the_number_of_jobs(emulate, libraries):
    kernel = libraries["delta left out"].result()
    one, three = (emulate("--kernel", kernel, "--case", "causal/*", "--jobs", n) for n in (1, 3))
    assert one.status == 1
    assert one.report == three.report
