"""Goroutines in PT traces: with the translator's notes, and from control flow alone."""

import fnmatch

import pytest

from kit.emulated import PROGRAMS, Run, build_with

SOURCE = "switches.go"


@pytest.fixture(scope="module", params=["translator", "emulator"])
def trace(shared_daemon, request):
    program = build_with(SOURCE, "go", "build")
    return Run(program, backend=request.param).upload(shared_daemon.api)


@pytest.fixture(scope="module")
def rows(trace):
    return trace.json("/layers/goroutines", dead=True, rangeLimit=100000)["threads"]


def is_noted(trace):
    return trace["recording"]["backend"] == "translator"


def entries(trace, function):
    return [(tid, match["index"]) for tid in trace.threads()
            for match in trace.json(f"/threads/{tid}/search", function=function)["matches"]]


def runner(rows, tid, index):
    found, = [(row, each) for row in rows for each in row["ranges"]
              if each["tid"] == tid and 0 <= index - each["start"] < each["count"]]
    return found


@pytest.mark.parametrize("function, callers", [
    ("markLeft", ["relay", "left", "main.*"]),
    ("markRight", ["relay", "right", "main.*"]),
    ("mark", ["deep"] * 201 + ["climber"]),
    ("markPreempted", ["busy", "spinner"]),
    ("markRecovered", ["survivor"]),
])
def test_a_resumed_goroutine_has_its_own_callers(trace, rows, function, callers):
    places = entries(trace, f"main.{function}")
    assert len(places) == (20 if "relay" in callers else 1)
    sure = set()
    for tid, index in places:
        stack = trace.json(f"/threads/{tid}/stack", at=index)
        names = [frame["function"] for frame in stack["frames"][1:]
                 if not frame["function"].startswith("runtime.goexit")]
        # Without notes a stack may be cut short, but is never wrong.
        assert stack["complete"] or not is_noted(trace)
        assert len(names) == len(callers) if stack["complete"] else len(names) <= len(callers)
        for name, caller in zip(names, callers):
            assert fnmatch.fnmatch(name, f"main.{caller}")
        row, stretch = runner(rows, tid, index)
        assert stretch["certain"] or not is_noted(trace)
        if stretch["certain"]:
            assert fnmatch.fnmatch(row["name"], f"main.{callers[-1]}")
            sure.add(row["id"])
    assert len(sure) <= 1


def test_ranges_do_not_overlap(rows):
    ranges = sorted((each["tid"], each["start"], each["count"])
                    for row in rows for each in row["ranges"])
    for (tid, start, count), following in zip(ranges, ranges[1:]):
        assert count and (tid, start + count) <= following[:2]
    for row in rows:
        assert row["instructions"] == sum(each["count"] for each in row["ranges"])
        assert row["certain"] <= all(each["certain"] for each in row["ranges"])


def test_a_row_tells_where_it_came_from_and_where_it_is(trace, rows):
    by_name = {row["name"]: row for row in rows}
    main, forgotten = by_name["runtime.main"], by_name["main.forgotten"]
    lines = (PROGRAMS / SOURCE).read_text().splitlines()
    assert lines[forgotten["createdBy"]["line"] - 1].strip() == "go forgotten()"
    assert forgotten["state"] == "waiting"
    assert [frame["function"] for frame in forgotten["frames"]] == [
        "runtime.gopark", "runtime.block", "main.forgotten"]
    if is_noted(trace):
        assert main["state"] == "running" and main["createdBy"] is None
        own = [row for row in rows if row["name"].startswith("main.")]
        assert [(row["creator"], row["createdBy"]["function"]) for row in own] == [
            (main["id"], "main.main")] * 6


def test_pages_leave_out_the_dead(trace, rows):
    living, page = [], {"nextCursor": None}
    while not living or page["nextCursor"]:
        page = trace.json("/layers/goroutines", limit=3, rangeLimit=1,
                          **({"cursor": page["nextCursor"]} if living else {}))
        living += [(row["id"], row["ranges"]) for row in page["threads"]]
    assert living == [(row["id"], row["ranges"][:1]) for row in rows if row["state"] != "dead"]
    assert len(living) < len(rows)
    assert trace.json("/layers/goroutines", pid=1)["threads"] == []


def test_the_scheduler_is_not_called_by_the_goroutine_that_it_left(trace, rows):
    last = next(row for row in rows if row["name"] == "main.forgotten")["ranges"][-1]
    stack = trace.json(f"/threads/{last['tid']}/stack", at=last["start"] + last["count"])
    assert [frame["function"] for frame in stack["frames"]] == ["runtime.mcall"]


def test_the_walker_reads_the_notes_as_libipt_does(api, start_daemon):
    run = Run(build_with(SOURCE, "go", "build"), backend="translator")
    walked, forced = run.upload(api), run.upload(start_daemon("--force-libipt").api)
    assert walked["libiptBytes"] < walked["packetBytes"] / 2 and not walked["errors"]
    assert walked.json("/layers/goroutines", dead=True) == forced.json(
        "/layers/goroutines", dead=True)


@pytest.mark.parametrize("flag", ["--no-tsc", "--buffer-size=16K"])
def test_a_stack_is_never_wrong_where_the_trace_lacks_something(api, flag):
    trace = Run(build_with(SOURCE, "go", "build"), flags=[flag], backend="translator").upload(api)
    assert trace.json("/layers/goroutines")["threads"]
    for side in ("left", "right"):
        for tid, index in entries(trace, f"main.mark{side.title()}"):
            frames = trace.json(f"/threads/{tid}/stack", at=index)["frames"]
            assert [frame["function"] for frame in frames[2:3]] in ([], [f"main.{side}"])


def test_one_row_may_be_asked_for_and_its_absence_has_a_reason(trace, rows):
    dead = next(row for row in rows if row["state"] == "dead")
    assert trace.json("/layers/goroutines", row=dead["id"], dead=True,
                      rangeLimit=100000)["threads"] == [dead]
    note, = trace.json("/layers/goroutines", pid=1)["missing"]
    assert note["pid"] == 1 and "no Go program" in note["reason"]
