"""--rows."""

import pytest
import torch

from helpers import assert_refused
from torch_attention import attend, flags, narrow_inputs, run_pytorch

FLAGS = ["--causal", "top-left", "--rows", 40]


@pytest.fixture(scope="module")
def tensors():
    inputs = narrow_inputs(
        torch.float16, queries=700, keys=900, size=32, batch=1, heads=2, kv_heads=2
    )
    return run_pytorch(inputs, is_causal=True)


def spoiled(tensors, name, row, value):
    changed = tensors[name].clone()
    changed[0, row, 1] = value
    return tensors | {name: changed}


def test_the_report_says_what_was_sampled(judge, tensors):
    outcome = judge(tensors, *FLAGS)
    assert outcome.status == 0
    assert len(outcome.case["sampled_rows"]) == 40
    assert [(t["name"], t["elements"]) for t in outcome.case["tensors"]] == [
        ("o", 2560),
        ("dq", 2560),
    ]
    assert "40 of 700 query rows" in outcome.out
    assert "--rows 40" in outcome.case["replay"]
    assert "sampled_rows" not in judge(tensors, *FLAGS[:3], 700).case


@pytest.mark.parametrize("row", [0, 127, 128, 639, 640, 699])
def test_a_wrong_row_at_an_end_or_an_edge_is_found_and_named(judge, tensors, row):
    outcome = judge(spoiled(tensors, "o", row, 0.5), *FLAGS)
    assert outcome.status == 1
    assert f"s{row} h1" in outcome.case["cause"]


@pytest.mark.parametrize("name", ["o", "dq", "dk", "dv"])
def test_nan_is_found_outside_the_sample_too(judge, tensors, name):
    row = min(set(range(700)) - set(judge(tensors, *FLAGS).case["sampled_rows"]))
    assert judge(spoiled(tensors, name, row, torch.nan), *FLAGS).failed_checks() == {
        ("finite", name.replace("q", "Q").replace("k", "K").replace("v", "V").replace("o", "O"))
    }


@pytest.mark.parametrize("name", ["dq", "dv"])
def test_an_infinity_outside_the_sample_is_no_pass(judge, tensors, name):
    row = min(set(range(700)) - set(judge(tensors, *FLAGS).case["sampled_rows"]))
    outcome = judge(spoiled(tensors, name, row, torch.inf), *FLAGS)
    assert outcome.status == 3
    assert "holds an infinity" in outcome.case["detail"]


def first_unsampled(outcome, start=0):
    return min(set(range(start, 700)) - set(outcome.case["sampled_rows"]))


def test_the_range_is_checked_in_every_row(judge, tensors):
    clean = judge(tensors, *FLAGS)
    assert "dK and dV were not judged" in clean.case["notes"][-1]
    outcome = judge(spoiled(tensors, "o", first_unsampled(clean), 10_000), *FLAGS)
    assert outcome.failed_checks() == {("range", "O")}
    assert "accepted under" not in outcome.out


@pytest.mark.parametrize("window", [(0, 0), (3, 1), (100, -1)])
def test_the_range_of_a_row_is_that_of_its_own_window(judge, window):
    inputs = narrow_inputs(torch.float16, queries=700, keys=700, size=16, batch=1)
    inputs["v"][:, 200] = 1000
    tensors = inputs | {"o": attend(inputs, window=window)["o"].half()}
    words = [*flags({"window": window}), "--rows", 40]
    clean = judge(tensors, *words)
    assert clean.status == 0
    wrong = spoiled(tensors, "o", first_unsampled(clean, 201 + window[0]), 50)
    assert judge(wrong, *words).failed_checks() == {("range", "O")}


@pytest.mark.parametrize("name", ["o", "lse", "dq", "dk", "dv"])
@pytest.mark.parametrize("mask_rows", [1, 700])
def test_rows_that_take_no_part_are_all_checked(judge, name, mask_rows):
    inputs = narrow_inputs(torch.float16, queries=700, keys=700, size=16, batch=1)
    inputs["mask"] = (torch.arange(700) >= 300).expand(mask_rows, 700)
    tensors = inputs | {n: x.float() for n, x in attend(inputs, causal="top-left").items()}
    clean = judge(tensors, *FLAGS)
    assert clean.status == 0
    row = first_unsampled(clean)
    tensors[name][(0, 1, row) if name == "lse" else (0, row, 1)] = 1e-3
    assert [check for check, _ in judge(tensors, *FLAGS).failed_checks()] == ["zero"]


def test_key_gradients_alone_are_no_evidence(judge, tensors):
    assert judge({n: x for n, x in tensors.items() if n not in ("o", "dq")}, *FLAGS).status == 3


def test_the_bundled_kernel_passes_on_sampled_rows_of_every_feature(emulate):
    outcome = emulate("--rows", 32, "--sanitizer", "off")
    assert outcome.status == 0, outcome.out
    assert sum("sampled_rows" in case for case in outcome.cases) > 50


def test_too_few_rows_are_refused(judge, tensors):
    assert_refused(judge(tensors, "--rows", 31), "--rows")
