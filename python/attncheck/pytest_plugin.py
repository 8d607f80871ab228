"""Makes each case of attncheck.as_test() a test. pytest loads this by itself."""

from collections.abc import Callable
from typing import Any

import pytest

from attncheck._verify import list_cases, verify

EVIDENCE = "attncheck_evidence"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("attncheck")
    group.addoption(
        "--attncheck-suite", choices=("smoke", "ci", "full"), help="in place of each test's own"
    )
    group.addoption("--attncheck-seed", type=int, help="in place of each test's own")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(
        config, "workerinput"
    ):  # under pytest-xdist, only the controller sees every test
        config.pluginmanager.register(EvidenceRule())


def _options(config: pytest.Config, own: dict[str, Any]) -> dict[str, Any]:
    chosen = {name: config.getoption(f"--attncheck-{name}") for name in ("suite", "seed")}
    return own | {name: value for name, value in chosen.items() if value is not None}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if subject := getattr(metafunc.function, "attncheck_subject", None):
        fn, options = subject
        metafunc.parametrize("attncheck_case", list_cases(fn, **_options(metafunc.config, options)))


def make_test(fn: Callable[..., Any], options: dict[str, Any]) -> Callable[..., None]:
    def test(attncheck_case: str, request: pytest.FixtureRequest) -> None:
        chosen = _options(request.config, options)
        chosen["cases"] = attncheck_case
        report = verify(fn, **chosen)
        (case,) = report.cases
        if case.verdict != "pass" and not case.data.get("expected"):
            pytest.fail(str(report), pytrace=False)

        # A skip is no evidence, and a pass is evidence only for the tensors that it could see.
        name = request.node.nodeid.partition("[")[0]
        shown = {f"{name}: the function": case.verdict == "pass"}
        seen = {
            t["name"]
            for t in case.data["tensors"]
            if t["sight"] == "sighted" and case.verdict == "pass"
        }
        passes = {"forward": {"o", "lse"}, "backward": {"dq", "dk", "dv"}}
        for which, tensors in passes.items():
            if (
                any(t["name"] in tensors for t in case.data["tensors"])
                and case.verdict != "unsupported"
            ):
                shown[f"{name}: the {case.data['problem']['dtype']} {which} pass"] = bool(
                    seen & tensors
                )
        request.node.user_properties.append((EVIDENCE, shown))
        if case.verdict != "pass":
            pytest.skip(f"{case.verdict}: {case.detail}")

    vars(test)["attncheck_subject"] = (fn, options)
    return staticmethod(test)  # so that it may stand in a class too


class EvidenceRule:
    """Fails a session in which nothing failed, but some type or pass had no passing case."""

    def __init__(self) -> None:
        self.shown: dict[str, bool] = {}
        self.missing: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for key, shown in report.user_properties:
            if key == EVIDENCE and isinstance(shown, dict):
                self.shown |= {
                    what: self.shown.get(what) or is_shown for what, is_shown in shown.items()
                }

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK:
            self.missing = sorted(what for what, is_shown in self.shown.items() if not is_shown)
        if self.missing:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for what in self.missing:
            terminalreporter.write_line(f"UNDECIDED {what} has no passing case", red=True)
