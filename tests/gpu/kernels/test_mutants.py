"""The gate fails the bundled kernel once a fault is written into its source."""

from dataclasses import dataclass

import pytest

from mutation import Edit, build_all


@dataclass
class Mutant(Edit):
    finding: tuple  # a (check, tensor) that must be reported
    family: str | None = None  # of ci that must catch it; otherwise smoke must


MUTANTS = {
    "no tail mask": Mutant(
        "forward.cuh", "sequence.upper, key_end - 1)", "sequence.upper, INT32_MAX)", ("bound", "O")
    ),
    "causal off by one": Mutant(
        "sequence.cuh", "? call.window_right : 0;", "? call.window_right : 1;", ("bound", "O")
    ),
    "no rescale": Mutant("softmax.cuh", "x *= rescale[r];", "x *= 1;", ("bound", "O")),
    "no wait for copies": Mutant("ptx.cuh", "cp.async.wait_all;", "", ("race", None)),
    "K refilled while in use": Mutant(
        "forward.cuh",
        "await_tiles();  // V is here, and K is done with",
        'asm volatile("cp.async.wait_all;");'
        "if (key + kKeys < keys.end) load_tile<kThreads>(k_tile, k.slice(key + kKeys, keys.end));"
        "__syncthreads();",
        ("race", None),
    ),
    "fused scale": Mutant(
        "softmax.cuh",
        "fast_exp2(x - top[r])",
        "fast_exp2(x * 3 - top[r] * 3)",
        ("finite", "O"),
        "huge",
    ),
    "finite sentinel": Mutant(
        "softmax.cuh", "m[r] = -INFINITY;", "m[r] = -5e4F;", ("range", "O"), "sentinel"
    ),
    "-inf minus -inf": Mutant(
        "softmax.cuh", "max == -INFINITY ? 0.0F : max", "max", ("finite", "O"), "masked-tiles"
    ),
    "window clamped to the keys": Mutant(
        "sequence.cuh", "reach = max(queries, keys);", "reach = keys;", ("bound", "O"), "window"
    ),
    "dropped splits": Mutant(
        "rowwise.cuh",
        "s < partials.splits; ++s",
        "s < min(partials.splits, 32); ++s",
        ("bound", "O"),
        "split",
    ),
    "group taken for KV heads": Mutant(
        "forward.cuh",
        "head / (call.heads / call.kv_heads)",
        "head % call.kv_heads",
        ("bound", "O"),
        "heads",
    ),
    "dO read with O's strides": Mutant(
        "rowwise.cuh",
        "at.in<T>(call.d_o)",
        "at.in<T>({call.d_o.data, call.o.batch_stride, call.o.row_stride, call.o.head_stride})",
        ("finite", "dQ"),
        "strides",
    ),
    "32-bit row offset": Mutant(
        "tiles.cuh",
        "data + row * stride",
        "data + uint32_t(row * stride)",
        ("bound", "O"),
        "offsets",
    ),
    "padding is read": Mutant(
        "forward.cuh",
        "v.slice(key, keys.end)",
        "v.slice(key, keys.end + 1)",
        ("finite", "O"),
        "padding",
    ),
    "softcap left out of backward": Mutant(
        "backward.cuh", "*= 1 - x * x;", "*= 1;", ("bound", "dQ"), "softcap"
    ),
    "one slope for all sequences": Mutant(
        "sequence.cuh", "[b * call.heads + head]", "[head]", ("bound", "O"), "alibi"
    ),
    "spare rows left": Mutant(
        "rowwise.cuh",
        "row = *used + warp_id()",
        "row = *used + 1 + warp_id()",
        ("written", "O"),
        "unwritten",
    ),
    "deterministic flag ignored": Mutant(
        "fa2.cu",
        "if (call.deterministic == 0)",
        "if (call.deterministic >= 0)",
        ("repeatable", "dQ"),
        "races",
    ),
}

# Faults in the hooks that only the general kernels have.
GENERAL_MUTANTS = {
    "offset in a page taken for a power of two": Mutant(
        "pages.cuh", "key % page_size", "key & (page_size - 1)", ("bound", "O"), "paged"
    ),
    "used length ignored": Mutant(
        "sequence.cuh", "keys = call.seqused_k[b];", "{}", ("finite", "O"), "used-lengths"
    ),
    "keys before the window are read": Mutant(
        "forward.cuh",
        "max(part.begin, seen.begin)",
        "max(part.begin, seen.begin / kKeys * kKeys)",
        ("finite", "O"),
        "used-lengths",
    ),
    "a sink in every split": Mutant(
        "forward.cuh", "call.sinks && work.split == 0", "call.sinks", ("bound", "LSE"), "sinks"
    ),
    "one dropout mask for all heads": Mutant(
        "dropout.cuh", "place.head, place.b)", "0, place.b)", ("dropout", None), "dropout"
    ),
    "bias read with packed rows": Mutant(
        "bias.cuh",
        "head[query * scores.row_stride",
        "head[query * (scores.row_stride ? sequence.keys : 0)",
        ("bound", "O"),
        "bias",
    ),
}

# The explanations that each is an instance of, the first of which must be named. For the other
# mutants, no cause may be named. "padding is read" is an instance of nan-past-the-end, but warps
# skip the tiles that they cannot see, so its NaN lie in other rows than the model's.
CAUSES = {
    "no tail mask": ["tail-scored-zero"],
    "causal off by one": ["causal-one-more"],
    "no rescale": ["no-rescale", "one-rescale-skipped"],  # the same, on two tiles
    "finite sentinel": ["max-starts-finite"],
    "-inf minus -inf": ["inf-minus-inf"],
    "window clamped to the keys": ["window-clamped"],
    "dropped splits": ["leftover-splits-dropped"],  # the same, up to 63 splits
    "group taken for KV heads": ["kv-head-modulo"],
    "softcap left out of backward": ["cap-not-differentiated"],
    "one slope for all sequences": ["first-sequence-slopes"],
    "used length ignored": ["used-length-ignored"],
    "keys before the window are read": ["evicted-v-read"],
    "a sink in every split": ["sink-in-each-split"],
    "one dropout mask for all heads": ["dropout-same-heads"],
}


@pytest.fixture(scope="module")
def libraries(cuda_build, tmp_path_factory):
    dense = build_all(tmp_path_factory.mktemp("dense"), {"unchanged": None, **MUTANTS})
    return dense | build_all(tmp_path_factory.mktemp("general"), GENERAL_MUTANTS, general=True)


def test_the_unchanged_source_passes(emulate, libraries):
    assert emulate("--kernel", libraries["unchanged"].result()).status == 0


@pytest.mark.parametrize("name", MUTANTS | GENERAL_MUTANTS)
def test_the_gate_fails_a_mutant(emulate, libraries, name):
    mutant = (MUTANTS | GENERAL_MUTANTS)[name]
    cases = ["--suite", "ci", "--case", f"{mutant.family}/*"] if mutant.family else []
    outcome = emulate("--kernel", libraries[name].result(), *cases)
    assert outcome.status == 1
    assert mutant.finding in outcome.failed_checks()
    assert "replay: attncheck run" in outcome.out
    causes = CAUSES.get(name, [])
    assert set(causes[:1]) <= outcome.causes() <= set(causes)
