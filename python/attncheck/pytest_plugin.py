"""Makes each case of attncheck.as_test() a test. pytest loads this by itself."""

import json
from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any

import pytest

from attncheck import _core
from attncheck._report import Report
from attncheck._verify import list_cases, verify

REPORT = pytest.StashKey[str]()  # the JSON of a test's one case


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("attncheck")
    group.addoption(
        "--attncheck-suite", choices=("smoke", "ci", "full"), help="in place of each test's own"
    )
    group.addoption("--attncheck-seed", type=int, help="in place of each test's own")


def pytest_configure(config: pytest.Config) -> None:
    # Under pytest-xdist, only the controller sees every test.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(SessionVerdict())


def _options(config: pytest.Config, own: dict[str, Any]) -> dict[str, Any]:
    chosen = {name: config.getoption(f"--attncheck-{name}") for name in ("suite", "seed")}
    return own | {name: value for name, value in chosen.items() if value is not None}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if subject := getattr(metafunc.function, "attncheck_subject", None):
        fn, options = subject
        metafunc.parametrize("attncheck_case", list_cases(fn, **_options(metafunc.config, options)))


@pytest.fixture
def attncheck_run(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Runs one case of a function, for a test that attncheck.as_test() made."""

    def run(fn: Callable[..., Any], options: dict[str, Any], case_id: str) -> None:
        chosen: dict[str, Any] = _options(request.config, options) | {"cases": case_id}
        report = verify(fn, **chosen)
        request.node.stash[REPORT] = json.dumps(report.data)
        (case,) = report.cases
        if case.verdict == "pass":
            return
        if case.data.get("expected"):
            pytest.skip(f"{case.verdict}: {case.detail}")
        pytest.fail(str(report), pytrace=False)

    return run


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """pytest-xdist sends a test's report, with its attributes, from the worker to the controller."""
    result = (yield).get_result()
    if result.when == "call" and REPORT in item.stash:
        result.attncheck_report = item.stash[REPORT]


class SessionVerdict:
    """Holds the cases of each function, taken together, to the rule for a passing run."""

    def __init__(self) -> None:
        self.reports: dict[str, list[str]] = defaultdict(list)
        self.missing: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "attncheck_report", None):
            self.reports[report.nodeid.partition("[")[0]].append(text)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus != pytest.ExitCode.OK:
            return
        for name, texts in sorted(self.reports.items()):
            whole = Report(*_core.join_reports(texts))
            if whole.summary["pass"] == 0:
                self.missing.append(f"{name}: the function has no passing case")
            self.missing += [f"{name}: {why}" for why in whole.data["missing_evidence"]]
        if self.missing:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self.missing:
            terminalreporter.write_line(f"UNDECIDED {line}", red=True)
