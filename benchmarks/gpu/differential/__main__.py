"""Records a GPU's results for every instruction form, or replays them in the emulator."""

import argparse
import sys
from pathlib import Path

from differential import recording
from differential.comparison import compare, describe
from differential.device import CudaError, Device


def emulated_as(arch: int) -> int:
    return max(known for known in (80, 86, 89, 90) if known <= max(arch, 80))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "replay"])
    parser.add_argument("runtime", help="NVIDIA's libcudart to record, or the emulator's to replay")
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    try:
        if arguments.action == "record":
            device = Device(arguments.runtime)
            if device.is_emulated:
                raise CudaError("that runtime is the emulator's, whose results are no GPU's")
            recording.save(recording.record(device), arguments.file)
            return 0
        hardware = recording.load(arguments.file)
        emulator = Device(arguments.runtime, emulated_as(hardware.arch))
    except (CudaError, OSError) as error:
        print(error, file=sys.stderr)
        return 3
    found = compare(hardware, recording.run(emulator, hardware.forms, hardware.operands))
    print(describe(hardware, found))
    return 1 if found.differences else 0


if __name__ == "__main__":
    sys.exit(main())
