"""Runs a job's commands as a CI service would, with the recipes of deploy/ci."""

import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

import kit
from kit.daemon import environment

RECIPES = kit.ROOT / "deploy/ci"
ON_MAIN = {"CI_COMMIT_BRANCH": "main", "CI_DEFAULT_BRANCH": "main"}
ON_TOPIC = ON_MAIN | {"CI_COMMIT_BRANCH": "topic"}


def needs(program: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is missing")


class Job:
    def __init__(self, folder: pathlib.Path, daemon: kit.Daemon) -> None:
        self.folder, self.daemon = folder, daemon

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def run(self, *command: object, check: bool = False,
            **variables: str) -> subprocess.CompletedProcess[str]:
        ours = {name: value for name, value in environment().items()
                if not name.startswith(("GITHUB_", "CI_", "PYTEST_"))}
        ours |= {"PATH": f"{kit.BINARY.parent}:{RECIPES}:{os.environ['PATH']}",
                 "TRACEDEPOT_SERVER": self.daemon.url, "TRACEDEPOT_BACKEND": "translator"}
        result = subprocess.run(
            list(map(str, command)), cwd=self.folder, env=ours | variables, timeout=240, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert not (check and result.returncode), result.stdout
        return result

    def traces(self) -> list[dict]:
        return self.daemon.api.json("/v1/traces")["traces"]

    def names(self) -> list[str]:
        traces = self.traces()
        assert all(trace["name"] == trace["tags"]["test"] for trace in traces)
        return sorted(trace["name"] for trace in traces)

    def check_green_then_red(self, command: list[str], names: list[str], broken: str,
                             line: str) -> None:
        """BUG=1 must break one test at that line. Its green run on main must be the baseline."""
        # After a slow answer, a job leaves its baselines to the next. Its note is under TMPDIR.
        for _ in range(3):
            with tempfile.TemporaryDirectory() as scratch:
                green = self.run("tracedepot-ci", *command, check=True, TMPDIR=scratch, **ON_MAIN)
            if len(self.names()) >= len(names):
                break
        assert "tracedepot:" not in green.stdout and self.names() == sorted(names)
        red = self.run("tracedepot-ci", *command, BUG="1", **ON_TOPIC)
        assert red.returncode == self.run(*command, BUG="1").returncode != 0
        assert self.names() == sorted([*names, broken]), red.stdout
        failed = self.traces()[0]["id"]
        assert line in red.stdout.partition(failed)[2], red.stdout
        baseline = self.daemon.api.json(f"/v1/traces/{failed}/baselines")["baselines"][0]
        assert baseline["likeness"] == "name-and-command"
