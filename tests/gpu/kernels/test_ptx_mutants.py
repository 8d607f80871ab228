import subprocess
import sys

from helpers import BUILD, ROOT


def test_every_mutant_of_the_ptx_is_caught_as_recorded(cuda_build):
    command = [sys.executable, ROOT / "scripts/mutate_ptx.py", BUILD]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines() if ".cuh:" in line]
    assert len(rows) >= 30
    assert {row[1] for row in rows} == {"no barrier", "no wait", "loosen"}
    assert all("race" in row[3] for row in rows if row[1] != "loosen")

    recorded = (ROOT / "results/recorded/ptx-mutants.md").read_text()
    for kernel, change, line, *_ in rows:
        assert f"{kernel} | {change} | {line}" in recorded, "run: make record"
