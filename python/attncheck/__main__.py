"""The attncheck command."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("ATTNCHECK_PYTHON", sys.executable)  # for --kernel mine.py:attention
    os.execv(Path(__file__).parent / "bin/attncheck", ["attncheck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
