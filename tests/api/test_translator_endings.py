"""However a program ends under the translator, its trace ends there, with the right stack."""

import signal

import pytest

from kit.emulated import Run, build, last


def record(how, *flags):
    return Run(build("endings", "-O0", "-rdynamic"), how, backend="translator", flags=flags)


def stack(trace, limit=20):
    frames = trace.json("/threads/main/stack", at=-1, limit=limit)["frames"]
    return [frame["function"] for frame in frames]


def calls(trace, function):
    rows = trace.json("/profile", limit=1000)["functions"]
    return sum(row["calls"] for row in rows if row["function"] == function)


def own(names):
    return names[names.index("fail") - 1:names.index("main") + 1]


@pytest.mark.parametrize("how, name", [
    ("trap", "SIGILL"), ("aborted", "SIGABRT"), ("past_the_file", "SIGBUS"),
    ("with_signals_blocked", "SIGSEGV"), ("killed", "SIGKILL")])
def test_a_crash_has_its_stack(api, how, name):
    run = record(how)
    trace = run.upload(api)
    assert run.result.returncode == -signal.Signals[name]
    assert (trace["errors"], trace["signal"]) == (0, name)
    assert own(stack(trace)) == [how, "fail", "main"]
    assert how == "aborted" or last(trace)["function"] == how


def test_an_overflow_of_the_stack_has_every_frame(api):
    trace = record("overflow").upload(api)
    assert (trace["errors"], trace["signal"], stack(trace, 2)) == (0, "SIGSEGV", ["overflow"] * 2)
    depth = trace.json("/threads/main/stack", at=-1, limit=1)["depth"]
    assert depth > calls(trace, "overflow") > 500


def test_sigkill_loses_nothing(api):
    trace = record("killed").upload(api)
    assert (calls(trace, "step"), last(trace)["text"].strip()) == (12345, "syscall")


@pytest.mark.parametrize("how", ["hang", "hang_after_a_branch", "hang_in_a_call"])
def test_a_hang_ends_where_it_hung(api, how):
    trace = record(how, "--timeout=1s", "--buffer-size=1M").upload(api)
    assert trace["errors"] == 0 and own(stack(trace)) == [how, "fail", "main"]
