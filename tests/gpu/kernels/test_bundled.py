import json

import pytest

from helpers import ROOT, SCHEMA


def test_the_ci_suite_passes(emulate):
    outcome = emulate("--suite", "ci")
    summary = outcome.report["summary"]
    assert outcome.status == 0, outcome.out
    assert summary["pass"] >= 1000
    assert summary["unsupported"] == 0
    assert outcome.report["undecided_by_family"] == {"huge": summary["undecided"]}
    assert summary["undecided"] < 0.01 * len(outcome.cases)

    assert {kernel["bank_conflicts"] for kernel in outcome.report["counts"].values()} == {0}

    # Marks that excuse a blind gradient must stay the exception.
    for name in ("dq", "dk", "dv"):
        sights = [
            t["sight"] for case in outcome.cases for t in case["tensors"] if t["name"] == name
        ]
        assert len(sights) == len(outcome.cases)
        assert sights.count("blind") < 0.1 * len(sights)


def test_the_recorded_smoke_report_is_current(emulate):
    recorded = json.loads((ROOT / "results/recorded/smoke-emulator/report.json").read_text())
    SCHEMA.validate(recorded)

    def digest(report):
        return [(case["id"], case["verdict"], case["kernels"]) for case in report["cases"]]

    assert digest(recorded) == digest(emulate().report), "run: make record"


@pytest.mark.parametrize(
    ("shape", "forward", "backward"),
    [("d64/q256-k256-h2", 44_416, 111_328), ("d128/q2048-k2048", 1_107_132, 2_619_136)],
)
def test_warp_instructions_are_within_a_tenth_of_flash_attn(emulate, shape, forward, backward):
    """The limits are the fewest instructions of flash-attn 2.8.3 under any launcher measured."""
    counts = emulate("--case", f"x/fp16/{shape}-br-split1/normal").report["counts"]
    own = {name: kernel["warp_instructions"] for name, kernel in counts.items()}
    own_forward = sum(n for name, n in own.items() if "forward" in name)
    assert 0 < own_forward <= 1.1 * forward
    assert 0 < sum(own.values()) - own_forward <= 1.1 * backward


@pytest.mark.parametrize("splits", [1, 2, 3, 4])
def test_the_worked_example_goes_through_the_split_kernels(emulate, splits):
    case = emulate("--case", f"worked/fp16/d8/q1-k4-scale1-split{splits}/worked").case
    worst = {tensor["name"]: tensor["worst"] for tensor in case["tensors"]}
    assert (case["verdict"], case["splits"]) == ("pass", splits)
    assert ("fa2::merge_kernel<__half, 32>" in case["kernels"]) == (splits > 1)
    assert worst["o"]["got"] == pytest.approx(1.6129549825, abs=2e-3)
    assert worst["lse"]["got"] == pytest.approx(4.1851824526, abs=1e-5)
    dy_ds = [0.0160123221, 0.3808976452, -0.5093365735, 0.1124266062]
    assert worst["dk"]["got"] == pytest.approx(dy_ds[worst["dk"]["row"]], abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "splits"),
    [("q1-k200", 1), ("q1-k2048", 8), ("q1-k1024-h54x1", 2), ("q1-k600-h87x1", 1)],
)
def test_the_default_split_count_fills_108_multiprocessors(emulate, shape, splits):
    assert emulate("--case", f"x/fp16/d8/{shape}/needles").case["splits"] == splits


@pytest.mark.parametrize(("size", "kernel"), [(8, 32), (64, 64), (72, 96), (136, 192), (200, 256)])
def test_a_head_size_runs_on_the_next_kernel_up(emulate, size, kernel):
    case = emulate("--case", f"x/fp16/d{size}/q9-k9/normal").case
    assert case["verdict"] == "pass"
    assert f"fa2::forward_kernel<__half, {kernel}>" in case["kernels"]
    assert f"fa2::backward_kernel<__half, {kernel}, false>" in case["kernels"]
