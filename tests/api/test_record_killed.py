"""The trace outlives a SIGKILL of tracedepot record, which otherwise stands in for its command."""

import contextlib
import ctypes
import os
import pty
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import kit
from kit.daemon import environment
from test_record import finish, functions, job, recording, saved, subject, uploaded

__all__ = ["job", "subject"]  # fixtures

PR_SET_CHILD_SUBREAPER = 36


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[field].split()[0]


@contextlib.contextmanager
def ending(*pids):
    """Afterwards, waits for the end of these processes, which need not be children."""
    handles = [os.pidfd_open(pid) for pid in pids]
    yield
    for handle in handles:
        assert select.select([handle], [], [], 30)[0]
        os.close(handle)


def command_and_recorder(process):
    pid = int(process.stdout.readline())
    return pid, int(status_of(pid, "PPid"))


def assert_cut_off(trace):
    assert trace["signal"] == "SIGKILL" and "hang" in functions(trace)
    assert "interrupted" in [warning["code"] for warning in trace["warnings"]]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_trace_is_sent_and_nothing_is_left(api, subject, send):
    with recording("--push", api.url, "--on-failure", subject, "fork") as process:
        with ending(*(int(process.stdout.readline()) for _ in range(4))):
            send(process.pid, signal.SIGKILL)
        assert_cut_off(uploaded(api, finish(process)))


def test_a_test_that_ctest_times_out_leaves_its_trace(start_daemon, subject):
    api = start_daemon().api
    Path("CTestTestfile.cmake").write_text(
        f'add_test(hangs "{kit.BINARY}" record --push {api.url} --on-failure "{subject}" hang)')
    with subprocess.Popen(["ctest", "--timeout", "3", "--verbose"], env=environment(), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as ctest:
        pid = next(int(line[3:]) for line in ctest.stdout if line[3:].strip().isdigit())
        with ending(pid, int(status_of(pid, "PPid"))):
            assert "***Timeout" in ctest.stdout.read()
    row, = api.json("/v1/traces")["traces"]
    assert_cut_off(kit.Trace(api, row).refresh())


@pytest.mark.parametrize("trouble", ["closed", "full"])
def test_a_standard_error_that_nobody_reads_loses_no_trace(subject, trouble):
    with recording(subject, "hang") as process, ending(*command_and_recorder(process)):
        if trouble == "full":
            pipe = os.open(f"/proc/{process.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
            with open(pipe, "wb", 0) as filler:
                while filler.write(b"x"):
                    pass
        else:
            process.stderr.close()
        process.kill()
    assert len(saved()) == 1


def test_a_kill_during_the_upload_does_not_break_it_off(subject):
    with socket.create_server(("127.0.0.1", 0)) as server, recording(
            "--push", server.getsockname()[1], "--attempts", 1, "--upload-timeout", "500ms",
            subject, "exit", 3) as process:
        server.settimeout(30)
        with server.accept()[0]:
            process.kill()
            said = finish(process)
    assert "has not responded" in said and "interrupted" not in said and len(saved()) == 1


def test_a_silent_server_is_given_up_when_the_countdown_ends(subject):
    with socket.create_server(("127.0.0.1", 0)) as server, recording(
            "--push", server.getsockname()[1], subject, "hang") as process:
        _, recorder = command_and_recorder(process)
        process.kill()
        server.settimeout(30)
        with server.accept()[0]:
            os.kill(recorder, signal.SIGALRM)
            assert "the upload failed" in finish(process) and len(saved()) == 1


def test_the_death_of_the_recorder_is_told(subject, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with recording(subject, "hang") as process:
        _, recorder = command_and_recorder(process)
        os.kill(recorder, signal.SIGKILL)
        assert process.wait(30) == 125
        os.killpg(process.pid, signal.SIGKILL)
        assert "the recorder died" in finish(process)


def test_it_works_as_a_subreaper(subject):
    with recording(subject, "hang", preexec_fn=lambda: ctypes.CDLL(None).prctl(
            PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) as process:
        process.stdout.readline()
        process.kill()
        assert "was killed" in finish(process) and len(saved()) == 1


@pytest.mark.parametrize("words, status", [("exit 3", 3), ("raise 6", 134)])
def test_it_works_as_the_first_process_of_a_container(subject, words, status):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("namespaces are not allowed here")
    result = subprocess.run([*unshare, kit.BINARY, "record", subject, *words.split()],
                            env=environment(), timeout=30)
    assert (result.returncode, len(saved())) == (status, 1)


@pytest.mark.parametrize("words", [
    [], ["--repeat=1"],
    ["--rerun", "sh", "-c", 'echo recording with nothing >&2; exec "$@"', "sh"]])
def test_a_shell_can_stop_it_and_bring_it_back(subject, words):
    def take_terminal():
        for number in signal.SIGINT, signal.SIGTSTP:
            signal.signal(number, signal.SIG_DFL)
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    keyboard, terminal = pty.openpty()
    script = 'set -m; stty tostop; "$@"; echo $?; read; fg >&2; echo $?'
    with open(keyboard, "wb", 0) as keys, open(terminal, "r+b", 0) as tty, subprocess.Popen(
            ["bash", "-c", script, "bash", kit.BINARY, "record", *words, subject, "echo"],
            stdin=tty, stdout=subprocess.PIPE, stderr=tty, env=environment(), text=True,
            start_new_session=True, preexec_fn=take_terminal) as shell:
        said = b""
        while b"recording with" not in said:
            said += os.read(keyboard, 4096)
        keys.write(b"\x1a")
        assert shell.stdout.readline() == f"{128 + signal.SIGTSTP}\n"
        keys.write(b"\ntyped\n\x04")
        assert shell.communicate(timeout=30)[0] == "typed\n0\n"
    assert len(saved()) == (not words)
