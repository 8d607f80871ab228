"""Everything for a machine with a GPU, within 9 minutes. It runs from `make gpu-bundle`'s folder.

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

from summary import INSTRUCTIONS, summarise, summarise_hopper

HERE = Path(__file__).resolve().parent
PROGRAM = HERE / "attncheck/bin/attncheck"
PACKAGES = f"{HERE}:{HERE}/python{sys.version_info.major}.{sys.version_info.minor}"
GRACE_SECONDS = 5


class Session:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.start = time.monotonic()
        self.statuses: dict[str, int] = {}
        self.outputs: dict[str, str] = {}
        self.log = ""

    def step(self, name: str, until: float, *words: object) -> None:
        """Stops it `until` seconds after the start. A step keeps what it finished."""
        command = list(map(str, words))
        environment = os.environ | {"PYTHONPATH": PACKAGES}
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
        self.outputs[name] = output.decode(errors="replace")
        self.log += f"== {heading}\n{self.outputs[name]}\n"
        (self.out / "log.txt").write_text(self.log)

    def read(self, name: str) -> dict[str, Any]:
        path = self.out / name
        return dict(json.loads(path.read_text())) if path.exists() else {}


def nearest_architecture(device: str) -> str:
    """Of those that the emulator has."""
    capability = int(re.findall(r"sm_(\d+)", device)[-1])
    return "sm_90" if capability >= 90 else "sm_86" if capability > 80 else "sm_80"


def real_runtime() -> Path:
    """From the toolkit, or from the wheel that PyTorch brings."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), "/usr/local/cuda/lib64"]
    found = [path for folder in folders for path in Path(folder).glob("libcudart.so.1?")]
    found += [path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libcudart.*")]
    return found[0] if found else Path("libcudart.so.13")


def compare_with_emulator(session: Session, suite: str, hardware: dict[str, Any]) -> None:
    out = session.out
    architecture = nearest_architecture(hardware["device"]["name"])
    run = [PROGRAM, "run", "--suite", suite, "--arch", architecture, "--sanitizer=off"]
    session.step("emulator", 160, *run, "--out", out / "emulator")
    report = [PROGRAM, "report", out / "hardware", "--baseline", out / "emulator"]
    session.step("hardware against emulator", 170, *report)

    differential = [sys.executable, "-m", "differential"]
    recording = out / "instructions.json.xz"
    session.step(
        "instructions on hardware", 260, *differential, "record", real_runtime(), recording
    )
    stand_in = PROGRAM.parent / "emulator/libcudart.so.13"
    session.step(INSTRUCTIONS, 290, *differential, "replay", stand_in, recording)


def check_hopper_kernel(session: Session, suite: str, cases: list[str]) -> None:
    out = session.out / "fa3"
    run = [PROGRAM, "run", "--kernel=fa3", "--suite", suite]
    session.step("fa3 on hardware", 380, *run, "--device=cuda", "--out", out / "hardware")
    emulated = [*run, "--arch=sm_90a", "--sanitizer=off"]
    session.step("fa3 in the emulator", 405, *emulated, "--out", out / "emulator")
    report = [PROGRAM, "report", out / "hardware", "--baseline", out / "emulator"]
    session.step("fa3 against emulator", 410, *report)
    session.step("fa3 bench", 440, PROGRAM, "bench", "--kernel=fa3", *cases, "--out", out)


def time_kernels(session: Session, cases: list[str]) -> None:
    out = session.out
    session.step("bench", 490, PROGRAM, "bench", "--kernel=fa2", *cases, "--out", out)
    files = (out / "bench.json", out / "pytorch.json")
    session.step("PyTorch", 540, sys.executable, HERE / "time_pytorch.py", *files)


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
    run = [PROGRAM, "run", "--suite", arguments.suite, "--device=cuda"]
    session.step("hardware", 100, *run, "--out", out / "hardware")
    hardware = session.read("hardware/report.json")
    if not hardware.get("cases"):
        print(session.log)
        return 3
    compare_with_emulator(session, arguments.suite, hardware)
    triton = [sys.executable, HERE / "triton_attention.py", "--suite=smoke", "--device=cuda"]
    session.step("Triton", 340, *triton, "--out", out / "triton")
    cases = [f"--case={case}" for case in arguments.case]
    is_hopper = "sm_90" in hardware["device"]["name"]
    if is_hopper:
        check_hopper_kernel(session, arguments.suite, cases)
    time_kernels(session, cases)

    files = ("emulator/report.json", "bench.json", "pytorch.json")
    text = summarise(session.statuses, session.outputs, hardware, *map(session.read, files))
    if is_hopper:
        files = ("fa3/hardware/report.json", "fa3/emulator/report.json", "fa3/bench.json")
        on_gpu, emulated, bench = map(session.read, files)
        text += summarise_hopper(on_gpu, emulated, bench, session.read("pytorch.json"))
    (out / "summary.md").write_text(text)
    print(f"\n{text}")
    # Python exits with 1 on any exception, which is no verdict.
    failed = {name for name, status in session.statuses.items() if status == 1} - {"PyTorch"}
    if session.read("triton/report.json").get("verdict") != "fail":
        failed.discard("Triton")
    return 1 if failed else 3 if any(session.statuses.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
