"""The plugin behind `tracedepot-ci pytest`: see ../pytest.sh."""
from __future__ import annotations

import collections
import os
import pathlib
from collections.abc import Generator

import pytest

# For each plugin, what keeps a second run in one process and off the reports of the first.
SECOND_RUN_OPTIONS = {"xdist": "--numprocesses=0", "junitxml": "--junitxml=/dev/null",
                      "pytest_cov": "--no-cov"}


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


class FirstRun:
    """A file counts as failed while it is at work, since a crash leaves no time to say so."""

    def __init__(self, notes: pathlib.Path) -> None:
        # Opened now, since a test may replace open().
        self.notes = notes.open("ab", buffering=0)
        self.at_work: collections.Counter[str] = collections.Counter()
        self.failed: set[str] = set()
        self.passed: set[str] = set()

    def note(self, kind: str, text: str) -> None:
        self.notes.write(os.fsencode(f"{kind} {text}\0"))

    def update(self, nodeid: str, change: int) -> None:
        file = file_of(nodeid)
        self.at_work[file] += change
        self.note("failed" if self.at_work[file] or file in self.failed else
                  "passed" if file in self.passed else "idle", file)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        for plugin, option in SECOND_RUN_OPTIONS.items():
            if session.config.pluginmanager.hasplugin(plugin):
                self.note("option", option)

    def pytest_unconfigure(self) -> None:
        self.notes.close()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator:
        is_file = type(collector) is pytest.Module
        if is_file:
            self.update(collector.nodeid, 1)
        outcome = yield
        if is_file:
            if outcome.excinfo or outcome.get_result().failed:
                self.failed.add(collector.nodeid)
            self.update(collector.nodeid, -1)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.update(nodeid, 1)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failed.add(file_of(report.nodeid))
        elif report.passed and report.when == "call":
            self.passed.add(file_of(report.nodeid))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.update(nodeid, -1)


class SecondRun:
    def __init__(self, file: str) -> None:
        self.file = file

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
            self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """Other files are not even imported."""
        if type(collector) is pytest.Module and collector.nodeid != self.file:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if file_of(item.nodeid) == self.file]


def pytest_configure(config: pytest.Config) -> None:
    file = os.environ.get("TRACEDEPOT_CI_PYTEST_FILE")
    if file:
        config.pluginmanager.register(SecondRun(file))
    elif not hasattr(config, "workerinput"):
        spool = pathlib.Path(os.environ["TRACEDEPOT_CI_SPOOL"])
        config.pluginmanager.register(FirstRun(spool / "notes"))
