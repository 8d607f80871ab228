"""Makes each case of attncheck.as_test() a test, and emulates a GPU on request.

pytest loads this by itself.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from attncheck import _core
from attncheck._report import Report, output_folder, write_files
from attncheck._triton import ARCHITECTURES, DEFAULT_ARCHITECTURE, emulate
from attncheck._verify import list_cases, run_cases

# What a test tells the controller: its function, its place among that function's cases, the folder
# for their report, and the report on its own case once it has one.
PART = pytest.StashKey[dict[str, Any]]()
EMULATING = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("attncheck")
    group.addoption(
        "--attncheck-suite", choices=("smoke", "ci", "full"), help="in place of each test's own"
    )
    group.addoption("--attncheck-seed", type=int, help="in place of each test's own")
    group.addoption(
        "--attncheck-emulate", action="store_true", help="run Triton's kernels on an emulated GPU"
    )
    group.addoption(
        "--attncheck-arch",
        choices=list(ARCHITECTURES),
        default=DEFAULT_ARCHITECTURE,
        help="the GPU that --attncheck-emulate stands in for",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may ask for the device as it is imported."""
    _start_emulating(early_config, early_config.known_args_namespace)


def _start_emulating(config: pytest.Config, options: Any) -> None:
    if not options.attncheck_emulate or EMULATING in config.stash:
        return
    stack = config.stash[EMULATING] = ExitStack()
    config.add_cleanup(stack.close)
    try:
        stack.enter_context(emulate(options.attncheck_arch))
    except ImportError as error:
        raise pytest.UsageError(str(error)) from error


def pytest_configure(config: pytest.Config) -> None:
    _start_emulating(config, config.option)  # if it was a conftest.py that loaded this plugin
    config.addinivalue_line(
        "markers", "attncheck_case(index, count): a case of attncheck.as_test()"
    )
    # Under pytest-xdist, only the controller sees every test.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(SessionVerdict())


def _options(config: pytest.Config, own: dict[str, Any]) -> dict[str, Any]:
    chosen = {name: config.getoption(f"--attncheck-{name}") for name in ("suite", "seed")}
    return own | {name: value for name, value in chosen.items() if value is not None}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if subject := getattr(metafunc.function, "attncheck_subject", None):
        fn, options = subject
        ids = list_cases(fn, **_options(metafunc.config, options))
        marks = [pytest.mark.attncheck_case(n, len(ids)) for n in range(len(ids))]
        cases = [pytest.param(id, marks=mark) for id, mark in zip(ids, marks, strict=True)]
        metafunc.parametrize("attncheck_case", cases)


@pytest.hookimpl(tryfirst=True)  # before a worker of pytest-xdist says that it is ready
def pytest_collection_finish(session: pytest.Session) -> None:
    parts = []
    for item in session.items:
        if isinstance(item, pytest.Function) and (
            mark := item.get_closest_marker("attncheck_case")
        ):
            options = item.function.attncheck_subject[1]
            item.stash[PART] = {
                "name": item.nodeid.partition("[")[0],
                "index": mark.args[0],
                "suite_size": None if options.get("cases") else mark.args[1],
                "out": options.get("out") and str(Path(options["out"]).resolve()),
            }
            parts.append(item.stash[PART])
    _separate_folders([part for part in parts if part["out"]])
    if not session.config.getoption("collectonly"):
        for out in {part["out"] for part in parts if part["out"]}:
            with output_folder(out, clear_failures=True):
                pass


def _separate_folders(parts: list[dict[str, Any]]) -> None:
    """Functions that name the same folder get one each inside it."""
    users = defaultdict(set)
    for part in parts:
        users[part["out"]].add(part["name"])
    for part in parts:
        if len(users[part["out"]]) > 1:
            part["out"] = str(Path(part["out"]) / re.sub(r"[^\w.]+", "-", part["name"]))


@pytest.fixture
def attncheck_run(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Runs one case of a function, for a test that attncheck.as_test() made."""

    def run(fn: Callable[..., Any], options: dict[str, Any], case_id: str) -> None:
        part = request.node.stash[PART]
        chosen = _options(request.config, options) | {"cases": [case_id]}
        report = run_cases(fn, chosen, Path(part["out"]) if part["out"] else None)
        part["report"] = json.dumps(report.data)
        (case,) = report.cases
        if case.verdict == "pass":
            return
        if case.data.get("expected"):
            pytest.skip(f"{case.verdict}: {case.detail}")
        pytest.fail(str(report), pytrace=False)

    return run


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """pytest-xdist sends a test's report, with its attributes, from worker to controller."""
    result = (yield).get_result()
    if result.when == "call" and "report" in item.stash.get(PART, {}):
        result.attncheck_part = item.stash[PART]


class SessionVerdict:
    """Joins the cases of each function into one report, and holds that to the rule for a pass."""

    def __init__(self) -> None:
        self.parts: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
        self.broken: set[str] = set()  # functions with a test that failed and gave no report
        self.missing: list[str] = []
        self.limits: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if part := getattr(report, "attncheck_part", None):
            self.parts[part["name"]][part["index"]] = part
        elif report.failed:
            self.broken.add(report.nodeid.partition("[")[0])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        passed = session.exitstatus == pytest.ExitCode.OK
        stopped = session.exitstatus == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail)
        for name, by_index in sorted(self.parts.items()):
            parts = [part for _, part in sorted(by_index.items())]
            is_whole = len(parts) == parts[0]["suite_size"]
            interrupted = name in self.broken or (stopped and not is_whole)
            whole = Report(*_core.join_reports([p["report"] for p in parts], is_whole, interrupted))
            if parts[0]["out"]:
                with output_folder(parts[0]["out"], clear_failures=False) as out:
                    write_files(whole, out)
            if passed:
                self._judge(name, whole)
        if self.missing:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _judge(self, name: str, whole: Report) -> None:
        if whole.summary["pass"] == 0:
            self.missing.append(f"{name}: the function has no passing case")
        self.missing += [f"{name}: {why}" for why in whole.data["missing_evidence"]]
        self.limits += [f"{name}: {line}" for line in whole.data.get("limits", [])]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self.limits:
            terminalreporter.write_line(line)
        for line in self.missing:
            terminalreporter.write_line(f"UNDECIDED {line}", red=True)
