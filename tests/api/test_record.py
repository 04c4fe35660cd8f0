"""tracedepot record, as a person or a CI job uses it. It runs on whichever backend `auto` picks."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import kit
from kit import run_command
from kit.daemon import check_sanitizers, environment

SUBJECT = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void clean_up(int number) { _exit(0); }

static void hang(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "exit"))
        return atoi(argv[2]);
    if (!strcmp(argv[1], "raise"))
        return raise(atoi(argv[2]));
    if (!strcmp(argv[1], "echo")) {
        for (int i = 2; i < argc; i++)
            printf("[%s]", argv[i]);
        for (int c; (c = getchar()) != EOF;)
            putchar(c);
        return 0;
    }
    if (!strcmp(argv[1], "tidy"))
        signal(SIGTERM, clean_up), signal(SIGINT, clean_up);
    if (!strcmp(argv[1], "stubborn"))
        signal(SIGTERM, SIG_IGN);
    if (!strcmp(argv[1], "fork"))
        fork(), fork();
    hang();
}
"""


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    path = tmp_path_factory.mktemp("subject") / "subject"
    subprocess.run(["cc", "-g", "-static", "-x", "c", "-", "-o", path], input=SUBJECT, text=True,
                   check=True)
    return path


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    """An empty current folder, and none of the variables of the CI job that runs these tests."""
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "CI_"))]:
        monkeypatch.delenv(name)
    for name in "job", "scratch":
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "job")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    yield
    assert not [path for path in (tmp_path / "scratch").iterdir() if "-respite-" not in path.name]


def record(*arguments, **options):
    return run_command("record", *arguments, **options)


@contextlib.contextmanager
def recording(*arguments, **options):
    """Yields the process, in a session of its own so that nothing outlives the test."""
    with subprocess.Popen([kit.BINARY, "record", *map(str, arguments)], env=environment(),
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
                          text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    """Returns its standard error."""
    said = process.communicate(timeout=30)[1]
    check_sanitizers(said)
    return said


def uploaded(api, said):
    found = re.search(r"the trace is at \S+/(\w+)$", said, re.M)
    assert found, said
    return kit.Trace(api, {"id": found[1]}).refresh()


def saved():
    """The traces in the current folder. Core files, which a host may allow, are not."""
    return [path.parent for path in Path().glob("*/trace.json")]


def functions(trace):
    return {row["function"] for row in trace.read(fields="function")[0]}


def test_the_streams_and_arguments_are_the_commands(subject):
    result = record(subject, "echo", "--help", "", " a b ", "--", "-o", input="in\n")
    assert (result.returncode, result.stdout) == (0, "[--help][][ a b ][--][-o]in\n")
    assert re.search(r"with the (emulator|translator|intel-pt) backend, .*: \w+", result.stderr)
    folder, = saved()
    assert f"the trace is in {folder}\n" in result.stderr
    assert run_command("validate", folder).returncode == 0


@pytest.mark.parametrize("words, status, ending", [
    ("exit 0", 0, (0, None)),
    ("exit 3", 3, (3, None)),
    ("raise 6", -6, (None, "SIGABRT")),
    ("raise 9", -9, (None, "SIGKILL")),
    ("raise 13", -13, (None, "SIGPIPE")),
])
def test_it_ends_as_the_command_did_and_stores_how(api, subject, words, status, ending):
    result = record("--push", api.url, "--name", "a run", "--", subject, *words.split())
    assert (result.returncode, result.stdout, saved()) == (status, "", [])
    trace = uploaded(api, result.stderr)
    assert f"see it at {api.url}/#/traces/{trace.id}\n" in result.stderr
    assert (trace["exitStatus"], trace["signal"]) == ending
    assert (trace["name"], trace["tags"], trace["errors"]) == ("a run", {}, 0)
    assert trace["recording"]["command"] == [str(subject), *words.split()]
    assert trace["recording"]["host"] == socket.gethostname()
    assert "main" in functions(trace)


@pytest.mark.parametrize("command, status", [
    ("./absent", 127), ("absent-from-path", 127), ("./plain", 126), ("/", 126),
    ("./garbled", 126), ("./orphan", 127)])
def test_a_command_that_cannot_start_gets_a_shells_status(command, status):
    Path("plain").touch()
    for name, text in ("garbled", "\0\1"), ("orphan", "#!./absent\n"):
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    result = record("-o", "out", "--", command)
    assert (result.returncode, Path("out").exists()) == (status, False)
    assert "cannot run" in result.stderr and f"'{command}'" in result.stderr


@pytest.mark.parametrize("words, status, complaint", [
    ("--backend qemu", 2, "auto, intel-pt, translator or emulator"),
    ("--tag branch=main", 2, "KEY:VALUE"),
    ("--tag a:1 --tag a:2", 2, "repeated"),
    ("--push ftp://127.0.0.1", 2, "is not a server's URL"),
    ("--pid 1", 2, "name one thing"),
    ("--kernel", 2, "name one thing"),
    ("--tid 5", 2, "--pid"),
    ("--tid 5,6", 2, "one thread's id"),
    ("--output=~/out", 2, "full path"),
    ("-o out.tar.gz", 2, "not an archive"),
    *((f"--keep-passing {share}", 2, "from 0 to 1")
      for share in ["5", "101%", "0,5", "-0.1", "nan", ".", "1/10", "5%%"]),
    ("-o ..", 125, "is not empty"),
])
def test_a_mistake_is_found_before_the_command_runs(subject, words, status, complaint):
    result = record(*words.split(), "--", subject, "echo", "ran", input="")
    assert (result.returncode, result.stdout, os.listdir()) == (status, "", [])
    assert complaint in result.stderr


@pytest.mark.parametrize("flags, status, kept", [
    ("--on-failure", 0, False),
    ("--on-failure", 1, True),
    ("--keep-passing 0", 0, False),
    ("--keep-passing 0%", 1, True),
    ("--keep-passing 1", 0, True),
    ("--on-failure --keep-passing 100%", 0, True),
])
def test_which_runs_are_kept(subject, flags, status, kept):
    result = record("-q", "-o", "out", *flags.split(), subject, "exit", status)
    assert (result.returncode, os.listdir()) == (status, ["out"] * kept)
    assert result.stderr == "tracedepot: the trace is in out\n" * (
        kept and (status != 0 or "--on-failure" not in flags))


def test_a_share_of_passing_runs_is_drawn_afresh_each_time(subject):
    for runs in range(1, 41):
        record("--keep-passing", "0.5", subject, "exit", 0)
        if 0 < len(saved()) < runs:
            return
    pytest.fail(f"{len(saved())} of 40 runs were kept")


@pytest.mark.parametrize("variables, tags", [
    ({"GITHUB_SHA": "c0", "GITHUB_HEAD_REF": "", "GITHUB_REF_NAME": "main", "GITHUB_JOB": "unit",
      "GITHUB_RUN_ID": "7"}, {"commit": "c0", "branch": "main", "job": "unit", "run": "7"}),
    ({"GITHUB_HEAD_REF": "fix/a&b", "GITHUB_REF_NAME": "12/merge", "GITHUB_BASE_REF": "stable",
      "GITHUB_EVENT_PATH": "event.json"},
     {"branch": "fix/a&b", "target-branch": "stable", "default-branch": "trunk"}),
    ({"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "stable", "CI_DEFAULT_BRANCH": "trunk",
      "GITHUB_EVENT_PATH": "absent.json"}, {"target-branch": "stable", "default-branch": "trunk"}),
    ({"CI_COMMIT_SHA": "c1", "CI_COMMIT_REF_NAME": "größe", "CI_JOB_NAME": "test: [gcc, 12]",
      "CI_PIPELINE_ID": "8"},
     {"commit": "c1", "branch": "größe", "job": "test: [gcc, 12]", "run": "8"}),
    ({"CI_JOB_NAME": "theirs", "TRACEDEPOT_TAG": "job:mine"}, {"job": "mine"}),
    ({"CI_JOB_NAME": "x" * 2000, "CI_COMMIT_SHA": "c2"}, {"commit": "c2"}),
])
def test_a_ci_services_variables_become_tags(api, subject, variables, tags):
    Path("event.json").write_text('{"repository": {"default_branch": "trunk"}}')
    result = record("--push", api.url, subject, "exit", 1, env=variables)
    assert uploaded(api, result.stderr)["tags"] == tags


@pytest.mark.parametrize("manner, ending", [
    ("hang", (None, "SIGTERM")), ("stubborn", (None, "SIGKILL")), ("tidy", (0, None))])
def test_a_timeout_keeps_the_trace_up_to_the_hang(api, subject, manner, ending):
    result = record("--push", api.url, "--on-failure", "--timeout", "1.5s", "--kill-after",
                    "100ms" if manner == "stubborn" else "20s", subject, manner)
    assert result.returncode == 124 and "timed out after 1.5 s" in result.stderr
    trace = uploaded(api, result.stderr)
    assert (trace["exitStatus"], trace["signal"]) == ending
    assert "after a timeout" in run_command("show", api.url + trace.path).stdout
    assert functions(trace) & {"hang", "clean_up"} == {"hang"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_keeps_the_trace(api, subject, number, send):
    with recording("--push", api.url, "--on-failure", subject, "hang",
                   preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdout.readline()
        send(process.pid, number)
        trace = uploaded(api, finish(process))
    assert (process.returncode, trace["signal"]) == (-number, number.name)
    assert "hang" in functions(trace)


def test_a_stopped_command_leaves_no_process_behind(subject):
    with recording(subject, "fork") as process:
        pids = [int(process.stdout.readline()) for _ in range(4)]
        process.terminate()
        finish(process)
        assert [pid for pid in pids if Path(f"/proc/{pid}").exists()] == []


def test_ctrl_c_is_the_commands_to_handle(api, subject):
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal) as stdin, recording(
            "--push", api.url, subject, "tidy", stdin=stdin, preexec_fn=take_terminal) as process:
        process.stdout.readline()
        keys.write(b"\x03")
        trace = uploaded(api, finish(process))
    assert process.returncode == 0 and "clean_up" in functions(trace)
    assert "interrupted" in trace.warnings(), "so that it is no baseline"


def test_a_closed_standard_error_changes_nothing(subject):
    with recording(subject, "exit", 3) as process:
        process.stderr.close()
        assert (process.wait(30), len(saved())) == (3, 1)


def test_an_upload_is_tried_again_under_one_key(scripted, subject):
    scripted.replies = [(404, {}), (503, {"detail": "busy"}), (201, {"id": "abc"})]
    result = record("--quiet", "--push", scripted.url, subject, "exit", 3)
    assert (result.returncode, saved()) == (3, [])
    _question, first, second = scripted.requests
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] is not None


@pytest.mark.parametrize("status", [0, 3])
def test_a_failed_upload_leaves_the_trace_and_a_way_to_push(api, closed_url, subject, status):
    result = record("--push", closed_url, "--attempts", 1, "--name", "-it's", "--tag", "a:$b c",
                    "--pin", "--expires", "7d", subject, "exit", status, env={"GITHUB_SHA": "c0"})
    assert (result.returncode, result.stdout, len(saved())) == (status, "", 1)
    assert "the upload failed: cannot connect" in result.stderr
    line = re.search("to upload it: tracedepot (.*)", result.stderr)[1]
    url = run_command(*shlex.split(line.replace(closed_url, api.url))).stdout
    trace = uploaded(api, f"the trace is at {url}")
    assert (trace["name"], trace["tags"]) == ("-it's", {"a": "$b c", "commit": "c0"})
    assert trace["exitStatus"] == status and trace["pinned"] and trace["expiresAt"]


def test_a_refused_upload_stays_in_the_output_folder(scripted, subject):
    scripted.replies = [(404, {}), (413, {"detail": "too large"})]
    result = record("--push", scripted.url, "-o", "out", subject, "exit", 3)
    assert (result.returncode, saved(), len(scripted.requests)) == (3, [Path("out")], 2)
    assert "too large" in result.stderr


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_silent_server_does_not_hang_the_job(subject, interrupt):
    flags = [] if interrupt else ["--attempts", 1, "--upload-timeout", "200ms"]
    with socket.create_server(("127.0.0.1", 0)) as server, recording(
            "--push", server.getsockname()[1], *flags, subject, "exit", 3) as process:
        server.settimeout(30)
        with server.accept()[0]:
            if interrupt:
                process.terminate()
            said = finish(process)
    assert (process.returncode, len(saved())) == (3, 1)
    assert ("was interrupted" if interrupt else "has not responded") in said


def test_the_buffers_options_reach_the_backend(api, subject):
    result = record("--push", api.url, "--buffer-size", "64K", "--no-tsc", subject, "exit", 0)
    assert "the last 64 KiB of each thread" in result.stderr
    assert uploaded(api, result.stderr).page(start=-1)["instructions"][0]["tsc"] is None


def test_the_emulator_cannot_attach(subject):
    with subprocess.Popen([subject, "echo"], stdin=subprocess.PIPE) as target:
        result = record("--backend", "emulator", "--pid", target.pid)
    assert result.returncode in (2, 125) and (target.returncode, saved()) == (0, [])


def test_the_example_fails_because_of_one_early_branch(start_daemon):
    api = start_daemon().api
    said = subprocess.run([kit.ROOT / "examples/record", api.url, kit.BINARY], check=True,
                          env=environment({"TRACEDEPOT_ON_FAILURE": "1"}), stdout=subprocess.PIPE,
                          text=True, timeout=60).stdout
    failing, passing = (kit.Trace(api, row).refresh() for row in api.json("/v1/traces")["traces"])
    assert (passing["exitStatus"], failing["signal"]) == (0, "SIGABRT")
    line, = re.findall("^  (curl .*)", said, re.M)
    explanation = json.loads(subprocess.check_output(line, shell=True, env=environment()))

    source = (kit.ROOT / "examples/calendar_test.c").read_text().splitlines()
    good, bad = ([source[row["line"] - 1].strip() for row in trace.read(fields="file,line")[0]
                  if (row["file"] or "").endswith("calendar_test.c")]
                 for trace in (passing, failing))
    fork = next(i for i, pair in enumerate(zip(good, bad)) if pair[0] != pair[1])
    assert (bad[fork - 1], bad[fork]) == ("if (year % 100 == 0)", "return false;")
    assert source[explanation["suspects"][0]["line"] - 1].strip() in bad[fork - 1:fork + 1]
    assert len(bad) - fork > 2000
