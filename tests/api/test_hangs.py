"""Runs that hang: where each thread or goroutine waits, and the guilty first."""

import re
from pathlib import Path

import pytest

from kit import run_command
from kit.emulated import PROGRAMS, Run, build, build_with

LIMIT = "--timeout=1s"


def record(api, *command, flags=()):
    return Run(*command, flags=flags, backend="translator", cwd=PROGRAMS).upload(api)


def stuck():
    return build_with("stuck.cpp", "g++", "-g", "-O1", "-pthread")


def hangs(trace):
    """For each, the comment on its line, and its message."""
    failures = trace.json("/explanation")["failures"]
    assert {failure["kind"] for failure in failures} == {"hang"}, failures
    return [(Path(each["file"]).read_text().splitlines()[each["line"] - 1].partition("// ")[2],
             each["message"]) for each in failures]


def assert_hangs(trace, *expected):
    found = hangs(trace)
    assert [place for place, _ in found] == [place for place, _ in expected], found
    for (_, message), (_, pattern) in zip(found, expected):
        assert re.search(pattern, message), found


def test_a_deadlock_shows_both_threads_before_the_one_that_joins(api):
    trace = record(api, build("crossed"), flags=[LIMIT])
    lock = r"^the run was cut off: thread \d+ waits for a lock in \w*mutex_lock$"
    others = [(each["frame"]["function"], each["waitsFor"])
              for each in trace.json("/ending")["otherThreads"]]
    assert sorted(others) == [("backward", "mutex"), ("forward", "mutex")]
    (older, _), (newer, _) = others  # either may have started first
    assert_hangs(trace, (newer, lock), (older, lock), ("join", "for others to end"))


def test_a_loop_that_only_jumps_spins(api):
    assert_hangs(record(api, build("crossed"), "x", flags=[LIMIT]), ("forever", "spins"))


def test_a_lone_waiter_comes_before_an_idle_pool(api):
    assert_hangs(record(api, stuck(), "condition", flags=[LIMIT]),
                 ("condition", "waits on a condition"), ("idle", "like 2 more$"),
                 ("join", "for others to end"))


def test_a_spin_is_placed_at_the_loop_that_does_not_end(api):
    trace = record(api, stuck(), "spin", flags=["--timeout=0.5s", "--buffer-size=1M"])
    first = trace.json("/explanation")["failures"][0]
    assert first["function"].endswith("spin")
    assert first["message"].endswith("spins in the loop at lines 38-39")


def test_a_polling_loop_comes_before_an_idle_pool(api):
    place, message = hangs(record(api, stuck(), "poll", flags=[LIMIT]))[0]
    assert place == "poll" and message.endswith("in the loop at lines 44-45")


def test_a_handler_of_the_killing_signal_is_looked_past(api):
    assert_hangs(record(api, "timeout", "0.7", stuck(), "handler"), ("condition", "condition"))


def test_a_program_that_kills_itself_did_not_hang(api):
    failures = record(api, stuck(), "suicide").json("/explanation")["failures"]
    assert [failure["kind"] for failure in failures] == ["crash"]


def test_a_rust_deadlock(api):
    assert_hangs(record(api, build_with("relock.rs", "rustc", "-g"), flags=[LIMIT]),
                 ("lock", "waits for a lock"), ("receive", "to receive from a channel"),
                 ("join", "for others to end"))


def test_a_go_deadlock_shows_the_sender_first(daemon):
    trace = record(daemon.api, build_with("asleep.go", "go", "build"))
    assert_hangs(trace, ("send", "^all goroutines are asleep: a goroutine waits to send"),
                 ("idle", "like 3 more$"), ("join", r"in sync.\(\*WaitGroup\).Wait$"))
    assert not any(frame["own"] for frame in trace.json("/ending")["stack"]["frames"])
    text = run_command("show", trace.id, "--server", daemon.url).stdout
    assert re.search(r"goroutine \d+ asleep`main.report at .*asleep.go:12, in runtime.chansend",
                     text)


@pytest.mark.parametrize("test, expected", [
    ("Waits", [("receive", "^the test timed out: .* to receive"), ("leak", ""), ("join", "")]),
    ("Spins", [("spin", "spins in the loop at line 24$"), ("leak", "")]),
])
def test_a_go_test_that_times_out(api, test, expected):
    # Stripped, as `go test` runs it.
    program = build_with("late_test.go", "go", "test", "-c", "-ldflags=-s -w")
    assert_hangs(record(api, program, "-test.timeout=100ms", f"-test.run=Leaks|{test}"), *expected)
