"""Makes a pytest test of a function. pytest_plugin.py runs it once for each case."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from attncheck._core import InputError
from attncheck._options import Options, normalise

if TYPE_CHECKING:
    from typing_extensions import Unpack


def as_test(fn: Callable[..., Any], **options: "Unpack[Options]") -> Callable[..., None]:
    """A pytest test for each case: `test_mine = attncheck.as_test(mine, suite="ci")`."""
    # Each test reads the options again, so an iterator among them must become a list.
    given = normalise(dict(options))
    if given.get("search"):
        raise InputError("as_test lists its cases beforehand, so call verify() for a search")

    def test(attncheck_case: str, attncheck_run: Callable[..., None]) -> None:
        attncheck_run(fn, given, attncheck_case)

    vars(test)["attncheck_subject"] = (fn, given)
    return staticmethod(test)  # so that it may stand in a class too
