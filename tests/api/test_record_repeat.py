"""record --repeat, and the schedules that it varies."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

import kit
from test_record import finish, job, record, recording, saved, subject, uploaded
from test_record_rerun import counted, runs

__all__ = ["job", "subject"]  # fixtures


def build(tmp_path_factory, name: str, *flags: str) -> Path:
    path = tmp_path_factory.mktemp(name) / name
    subprocess.run(["cc", "-g", "-pthread", *flags, kit.ROOT / f"tests/api/programs/{name}.c",
                    "-o", path], check=True)
    return path


def kept(api, said: str) -> list[kit.Trace]:
    return [uploaded(api, line) for line in said.splitlines() if "the trace is at" in line]


def test_the_last_passes_are_the_baselines_of_the_failure_and_of_no_other(api):
    def repeat(*flags: str, statuses: list[int]) -> subprocess.CompletedProcess:
        Path("runs").unlink(missing_ok=True)
        return record("--push", api.url, "--name=series", *flags, *counted(*statuses))

    statuses = [0, 0, 0, 0, 0, 3, 0]
    result = repeat("--repeat=9", "--seed=40", "--backend=translator", statuses=statuses)
    assert (result.returncode, runs()) == (3, 6) and "give --seed 45." in result.stderr
    *passes, failure = traces = kept(api, result.stderr)
    assert [trace["recording"]["scheduleSeed"] for trace in traces] == [42, 43, 44, 45]
    assert failure.json("/explanation", wait=True)["baselines"] == [one.id for one in passes[::-1]]
    other = uploaded(api, repeat("--repeat=1", "-q", statuses=[1]).stderr)
    assert other.json("/baselines")["baselines"] == []


@pytest.mark.parametrize("statuses, count", [([0, 0, 0], 3), ([0, 77, 1], 2)])
def test_without_a_failure_nothing_is_kept(statuses, count):
    result = record("--repeat=3", *counted(*statuses))
    assert (result.returncode, runs(), saved()) == (statuses[count - 1], count, [])


def test_the_failure_gets_the_folder_and_the_passes_others():
    assert record("--repeat=3", "-o", "out", *counted(0, 1)).returncode == 1
    assert sorted(path.name[:6] for path in saved()) == ["out", "trace-"]
    assert re.search(r'"exitStatus": *1', Path("out/trace.json").read_text())


def test_each_round_reads_a_file_from_its_start():
    Path("input").write_text("line\n")
    with open("input") as file:
        assert record("--repeat=3", "cat", stdin=file).stdout == "line\n" * 3


def test_every_round_has_the_terminal():
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal, "rb", 0) as tty, recording(
            "--repeat=3", "sh", "-c", "read line </dev/tty && echo $line", stdin=tty,
            preexec_fn=lambda: os.close(os.open(os.ttyname(0), os.O_RDWR))) as process:
        keys.write(b"a\nb\nc\n")
        assert process.communicate(timeout=30)[0] == "a\nb\nc\n"


def test_a_later_round_outlives_a_kill_of_the_group(subject):
    script = 'if [ -e ran ]; then exec "$0" hang; fi; : >ran'
    with recording("--repeat=3", "sh", "-c", script, subject) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGKILL)
        assert "Round 2 failed" in finish(process)
    assert len(saved()) == 2


@pytest.mark.parametrize("flags", ["--seed=3", "--repeat=2 --rerun", "--repeat=0",
                                   "--skip-status=0", "--skip-status=1,,2"])
def test_options_that_make_no_sense_are_refused(flags):
    assert record(*flags.split(), *counted(0)).returncode == 2 and not Path("runs").exists()


def test_a_lost_update_shows_and_its_function_is_a_suspect(api, tmp_path_factory):
    program = build(tmp_path_factory, "lost_update")
    # A failure in the first round has no passes to be compared with.
    for seed in range(1, 10000, 500):
        result = record("--repeat=500", f"--seed={seed}", "--backend=translator", "-q", "--push",
                        api.url, program)
        assert result.returncode == -signal.SIGABRT
        *passes, failure = kept(api, result.stderr)
        assert not any(trace["errors"] for trace in (*passes, failure))
        suspect = failure.json("/explanation", wait=True)["suspects"][0]
        if suspect["reasons"][0]["code"] == "overlapped":
            break
    assert (suspect["function"], suspect["reasons"][0]["code"]) == ("deposit", "overlapped")
