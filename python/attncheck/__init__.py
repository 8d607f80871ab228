"""Judges attention kernels against a high-precision oracle: bug, or rounding?"""

from attncheck import _processor  # noqa: F401  It must come before the extension is loaded.

# isort: split
from attncheck import emulator
from attncheck._as_test import as_test
from attncheck._core import InputError
from attncheck._core import version as __version__
from attncheck._monitor import MonitorReport, monitor
from attncheck._options import declare
from attncheck._report import CaseResult, Report
from attncheck._saved import Reference, assert_close, check, reference
from attncheck._triton import emulate
from attncheck._verify import list_cases, verify

__all__ = [
    "CaseResult",
    "InputError",
    "MonitorReport",
    "Reference",
    "Report",
    "__version__",
    "as_test",
    "assert_close",
    "check",
    "declare",
    "emulate",
    "emulator",
    "list_cases",
    "monitor",
    "reference",
    "verify",
]
