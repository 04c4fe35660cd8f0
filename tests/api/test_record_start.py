"""A recorded command starts as it would alone."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import kit
from kit.daemon import environment
from test_record import job, record

__all__ = ["job"]  # a fixture


@pytest.fixture(scope="module")
def reporter(tmp_path_factory):
    path = tmp_path_factory.mktemp("start") / "start_state"
    subprocess.run(["cc", kit.ROOT / "tests/api/programs/start_state.c", "-o", path], check=True)
    return path


def ignore_signals():
    for name in "CHLD", "PIPE", "INT", "HUP", "ALRM", "IO", "USR1":
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)


def block_signals():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM, signal.SIGIO,
                                              signal.SIGALRM, signal.SIGUSR2])


def set_limits():
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.umask(0o27)


@pytest.mark.parametrize("prepare, line", [
    (lambda: None, "descriptor 2 "),
    (ignore_signals, f"ignored {signal.SIGCHLD:d}\n"),
    (block_signals, f"blocked {signal.SIGTERM:d}\n"),
    (set_limits, " 100 200\n"),
    (lambda: os.dup2(1, 40), "descriptor 40 "),
    (lambda: os.close(0), "descriptor 1 "),
    (lambda: os.closerange(0, 3), "umask"),
], ids=["plain", "ignored", "blocked", "limits", "descriptor", "no-input", "no-streams"])
def test_it_inherits_what_record_did(reporter, closed_url, prepare, line):
    def start(*words):
        subprocess.run([*words, reporter, "state"], preexec_fn=prepare, close_fds=False, check=True,
                       env=environment({"EMPTY": "", "TRACEDEPOT_NAME": "a b"}), timeout=30)
        return Path("state").read_text()

    alone = start()
    assert line in alone
    assert start(kit.BINARY, "record", "-q", "--on-failure", "--push", closed_url) == alone


@pytest.mark.parametrize("first_line", ["", "#!\n", "# \xe9\n"])
def test_a_file_that_names_no_interpreter_is_the_shells(first_line):
    Path("script").write_text(first_line + 'printf "[%s]" "$0" "$@"; exit 3')
    Path("script").chmod(0o755)
    result = record("--", "./script", "a b", "")
    assert (result.returncode, result.stdout) == (3, "[./script][a b][]")
