"""Everything for a machine with a GPU, within 8 minutes. It runs from `make gpu-bundle`'s folder.

The exit status is 0 if every step finished and passed, 1 if one failed, and 3 if one is missing.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from summary import summarise

HERE = Path(__file__).resolve().parent
GRACE_SECONDS = 5


class Session:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.start = time.monotonic()
        self.statuses: dict[str, int] = {}
        self.log = ""

    def step(self, name: str, until: float, *words: object) -> None:
        """Stops it `until` seconds after the start. A step keeps what it finished."""
        command = list(map(str, words))
        environment = dict(os.environ)
        if command[0] != sys.executable:  # PyTorch has its own libraries
            paths = [os.environ.get("LD_LIBRARY_PATH"), str(HERE / "lib")]
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))
        began = time.monotonic()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            output = b""
            for stop, seconds in (
                (process.terminate, self.start + until - began),
                (process.kill, GRACE_SECONDS),
            ):
                try:
                    output = process.communicate(timeout=max(seconds, 0))[0]
                    break
                except subprocess.TimeoutExpired:
                    stop()
        self.statuses[name] = process.returncode
        heading = f"{name}: status {process.returncode} after {time.monotonic() - began:.0f} s"
        print(heading, flush=True)
        self.log += f"== {heading}\n{output.decode(errors='replace')}\n"
        (self.out / "log.txt").write_text(self.log)

    def read(self, name: str) -> dict[str, Any]:
        path = self.out / name
        return dict(json.loads(path.read_text())) if path.exists() else {}


def nearest_architecture(device: str) -> str:
    """Of those that the emulator has."""
    capability = int(re.findall(r"sm_(\d+)", device)[-1])
    return "sm_90" if capability >= 90 else "sm_86" if capability > 80 else "sm_80"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new or empty folder for the results")
    parser.add_argument("--suite", default="ci", choices=["smoke", "ci", "full"])
    parser.add_argument(
        "--case", action="append", default=[], help="time this, and not the whole grid"
    )
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        parser.error(f"{out} is not empty")

    session = Session(out)
    program = HERE / "attncheck"
    run = [program, "run", "--suite", arguments.suite]
    session.step("hardware", 130, *run, "--device=cuda", "--out", out / "hardware")
    hardware = session.read("hardware/report.json")
    if not hardware.get("cases"):
        print(session.log)
        return 3
    architecture = nearest_architecture(hardware["device"]["name"])
    session.step(
        "emulator", 220, *run, "--arch", architecture, "--sanitizer=off", "--out", out / "emulator"
    )
    session.step(
        "hardware against emulator",
        230,
        program,
        "report",
        out / "hardware",
        "--baseline",
        out / "emulator",
    )
    session.step(
        "bench", 380, program, "bench", *(f"--case={case}" for case in arguments.case), "--out", out
    )
    session.step(
        "PyTorch",
        460,
        sys.executable,
        HERE / "time_pytorch.py",
        out / "bench.json",
        out / "pytorch.json",
    )

    files = ("emulator/report.json", "bench.json", "pytorch.json")
    text = summarise(session.statuses, hardware, *map(session.read, files))
    (out / "summary.md").write_text(text)
    print(f"\n{text}")
    timing = session.statuses.pop("PyTorch")
    return (
        1
        if 1 in session.statuses.values()
        else 3
        if timing or any(session.statuses.values())
        else 0
    )


if __name__ == "__main__":
    sys.exit(main())
