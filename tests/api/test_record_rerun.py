"""record --rerun, and what else lets it stand before every test of a job."""

import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from test_record import finish, functions, job, record, recording, saved, subject, uploaded

__all__ = ["job", "subject"]  # fixtures

# Its arguments are the statuses of its runs in turn.
COUNTED = 'echo >>runs; n=$(wc -l <runs); echo "run $n"; echo "said $n" >&2; eval "exit \\${$n}"'


def counted(*statuses: int) -> list[str]:
    return ["sh", "-c", COUNTED, "sh", *map(str, statuses)]


def runs() -> int:
    return len(Path("runs").read_text())


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("flags", ["--rerun", "--on-failure", "--rerun --keep-passing 1"])
def test_a_passing_test_runs_again_only_to_be_kept_and_nothing_is_added(flags, closed_url):
    result = record(*flags.split(), "--push", closed_url, "--attempts=1", "--tag=branch:main",
                    "--summary=summary", *counted(0))
    assert (result.returncode, result.stdout, result.stderr) == (0, "run 1\n", "said 1\n")
    assert runs() == 1 + ("--keep-passing" in flags) and not Path("summary").exists()
    assert len(saved()) == ("--keep-passing" in flags)


def test_the_first_run_is_not_traced():
    assert "translator" not in record("--rerun", "cat", "/proc/self/maps").stdout


def test_the_first_status_counts_and_the_second_output_is_only_in_the_trace(api):
    result = record("--rerun", "--push", api.url, *counted(3, 4))
    assert (result.returncode, result.stdout, runs()) == (3, "run 1\n", 2)
    assert "\nsaid 2" not in result.stderr and "ended otherwise: it exited with 4" in result.stderr
    trace = uploaded(api, result.stderr)
    assert trace["exitStatus"] == 4 and "flaky" not in trace["tags"]
    assert [piece["text"] for piece in trace.json("/output")["pieces"]] == ["run 2\n", "said 2\n"]


def test_a_flaky_test_stays_red_and_is_tagged(api):
    result = record("--rerun", "--push", api.url, "--summary=summary", *counted(1, 0))
    assert result.returncode == 1 and "is flaky" in result.stderr
    assert "is flaky" in Path("summary").read_text()
    assert uploaded(api, result.stderr)["tags"] == {"flaky": "true"}


def test_a_death_by_signal_is_passed_on(subject):
    assert record("--rerun", subject, "raise", signal.SIGUSR1.value).returncode == -signal.SIGUSR1
    assert len(saved()) == 1


def test_a_missing_program_is_reported():
    result = record("--rerun", "./absent")
    assert result.returncode == 127 and "cannot run './absent'" in result.stderr


def test_a_file_is_read_again_and_a_pipe_is_not():
    command = "--rerun", "sh", "-c", 'read line; echo "[$line]" >>seen; exit 1'
    Path("input").write_text("skipped\nfirst\nsecond\n")
    with open("input", "rb", 0) as file:
        file.read(8)
        record(*command, stdin=file)
        assert file.read() == b"second\n"
    record(*command, input="piped\nfor the next test\n")
    assert Path("seen").read_text().split() == ["[first]", "[first]", "[piped]", "[]"]


def test_a_hang_is_stopped_twice_and_recorded(api, subject):
    result = record("--rerun", "--push", api.url, "--timeout=0.5s", "--kill-after=0.1s", "-q",
                    subject, "stubborn")
    assert result.returncode == 124 and len(result.stdout.split()) == 1
    assert "hang" in functions(uploaded(api, result.stderr))


@pytest.mark.parametrize("mode, number, status", [
    ("hang", signal.SIGTERM, -signal.SIGTERM), ("tidy", signal.SIGTERM, 0),
    ("hang", signal.SIGKILL, -signal.SIGKILL)])
def test_a_runner_that_ends_the_first_run_ends_it_all(subject, mode, number, status):
    with recording("--rerun", subject, mode) as process:
        pid = int(process.stdout.readline())
        process.send_signal(number)
        assert (finish(process), process.returncode, saved()) == ("", status, [])
        while is_alive(pid):
            time.sleep(0.01)


def test_any_signal_reaches_the_first_run():
    script = 'trap "exit 0" USR1; echo; while :; do sleep 0.05; done'
    with recording("--rerun", "sh", "-c", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        assert (finish(process), process.returncode) == ("", 0)


@pytest.mark.parametrize("mode", ["--rerun", "--on-failure"])
@pytest.mark.parametrize("flags, status, is_failure", [
    ("", 77, False), ("--skip-status 4,5", 5, False), ("--skip-status 4,5", 77, True),
    ("--skip-status none", 77, True), ("--expect-failure", 1, False),
    ("--expect-failure", 0, True)])
def test_skips_and_expected_failures_are_not_failures(subject, mode, flags, status, is_failure):
    result = record(mode, *flags.split(), "--summary=summary", subject, "exit", status)
    assert result.returncode == status
    assert [bool(result.stderr), bool(saved()), Path("summary").exists()] == [is_failure] * 3


def test_the_summary_has_the_failure_and_its_link_as_text(api):
    name = "a` <b>@you</b> [x](y)"
    result = record("--on-failure", "--push", api.url, "--name", name, "-q",
                    "sh", "-c", "echo '````'; echo '# <img>'; exit 1",
                    env={"GITHUB_STEP_SUMMARY": "summary"})
    text = Path("summary").read_text()
    assert text.startswith("\n### `` a` <b>@you</b> [x](y) `` exited with 1\n")
    assert f"]({api.url}/#/traces/{uploaded(api, result.stderr).id})\n" in text
    fence, inside = re.search(r"^(`{3,})text\n(.*)^\1\n\Z", text, re.M | re.S).groups()
    assert "FAILED" in inside and fence not in inside


def test_tests_in_parallel_fill_the_summary_only_to_its_limit(subject):
    Path("summary").write_text("x" * (1000 * 1024 - 250))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: record("--on-failure", "--summary=summary", f"--name=test{n}",
                                       subject, "exit", 1), range(6)))
    sections = Path("summary").read_text().lstrip("x").split("\n### ")[1:]
    assert len(sections) == 4 and sections[-1].endswith("see the log.**\n")
    assert all(re.match(r"`test\d` exited with 1\n\n.* `trace-\w+`\.\n", one) for one in sections)


def test_a_silent_server_costs_a_job_its_time_only_once(subject):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        first, second = (record("--rerun", "--push", url, "--server-timeout=1s",
                                "--fallback-dir=left/over", subject, "exit", 1) for _ in range(2))
    assert first.returncode == 1 and "longer than --server-timeout" in first.stderr
    assert second.returncode == 1 and "left alone" in second.stderr
    assert len(list(Path("left/over").glob("trace-*/trace.json"))) == 2
