import json
import re
import subprocess

import pytest

from helpers import BUILD, ROOT, SCHEMA


def test_the_ci_suite_passes(emulate):
    outcome = emulate("--suite", "ci")
    summary = outcome.report["summary"]
    assert outcome.status == 0, outcome.out
    assert summary["pass"] >= 1000
    assert summary["unsupported"] == 0
    assert outcome.report["undecided_by_family"] == {"huge": summary["undecided"]}
    assert summary["undecided"] < 0.01 * len(outcome.cases)

    assert {kernel["bank_conflicts"] for kernel in outcome.report["counts"].values()} == {0}

    trained = [case for case in outcome.cases if not re.search("-page|-evicted|-vink", case["id"])]
    # Marks that excuse a blind gradient must stay the exception.
    for name in ("dq", "dk", "dv"):
        sights = [
            t["sight"] for case in outcome.cases for t in case["tensors"] if t["name"] == name
        ]
        assert len(sights) == len(trained)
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
    assert f"fa2::forward_kernel<__half, {kernel}, false>" in case["kernels"]
    assert f"fa2::backward_kernel<__half, {kernel}, false, false>" in case["kernels"]


@pytest.mark.parametrize(("size", "kernel"), [(8, 64), (72, 128), (136, 256)])
@pytest.mark.parametrize("arch", ["sm_80", "sm_86"])
def test_the_features_of_the_general_kernels_combine(emulate, size, kernel, arch):
    training = "used90,33-b2-h4x2-br-w50,x-cap5-alibi-sinks-dsinks-drop0.2-dbias-bias.hqk"
    shapes = [f"{training}-split3-det-strided", "used90,33-h4x2-br-sinks-bias.bk-page5-split3"]
    cases = [f"--case=x/bf16/d{size}/q40-k100-{shape}/normal" for shape in shapes]
    outcome = emulate("--arch", arch, *cases)
    assert [case["verdict"] for case in outcome.cases] == ["pass", "pass"]
    assert f"fa2::forward_kernel<__nv_bfloat16, {kernel}, true>" in outcome.report["counts"]


OLDER_CALLER = """
#include <stdio.h>
#include <string.h>
#include "attncheck.h"
int main(void) {
  struct { attncheck_call call; char after[1024]; } memory;
  memset(&memory, 0xff, sizeof memory);
  memory.call = (attncheck_call){sizeof(attncheck_call), ATTNCHECK_FP16, ATTNCHECK_NO_MASK,
      .batch = 1, .heads = 1, .kv_heads = 1, .queries = 5, .keys = 9, .head_size = 32, .splits = 3};
  printf("%zu", attncheck_workspace_bytes(&memory.call, 0));
}"""


def test_nothing_is_read_past_the_call_of_an_older_caller(cuda_build, tmp_path):
    header, program = f"-I{ROOT}/tests/released/include", tmp_path / "caller"
    command = ["cc", header, "-xc", "-", "-xnone", BUILD / "attncheck-fa2.so"]
    subprocess.run([*command, "-o", program], input=OLDER_CALLER.encode(), check=True)
    # Three states of five rows, from the dense kernel for 32 channels.
    assert int(subprocess.check_output([program])) == 3 * 5 * (32 + 2) * 4
