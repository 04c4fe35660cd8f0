"""Calls as paged spans, and as a timeline for Perfetto."""

import functools
import random

import pytest

import kit
from kit.emulated import Run, build

LONG_CALL = 32768
DEPTH = 100000


def pages(trace, **query):
    while True:
        page = trace.json("/threads/main/calls", **query)
        yield page
        assert (page["next"] is None) == (page["nextCursor"] is None)
        if page["nextCursor"] is None:
            return
        query["cursor"] = page["nextCursor"]


def calls(trace, **query):
    return [call for page in pages(trace, **query) for call in page["calls"]]


def end(call):
    return call["start"] + call["instructions"]


def overlapping(whole, start, count, shortest=0):
    return [call for call in whole if call["start"] < start + count and end(call) > start
            and call["instructions"] >= shortest]


def slices(timeline):
    """Each B event with its depth and its end, in order."""
    found, stack, now = [], [], 0
    for event in timeline["traceEvents"]:
        if event["ph"] in "BE":
            assert event["ts"] >= now
            now = event["ts"]
        if event["ph"] == "B":
            found.append({**event, "depth": len(stack)})
            stack.append(found[-1])
        elif event["ph"] == "E":
            stack.pop()["end"] = now
    assert not stack
    return found


@pytest.fixture(scope="module")
def nested(shared_daemon):
    """nested(depth, rounds) is a trace that recurses so deep, so many times."""
    return functools.cache(
        lambda *sizes: Run(build("nested", "-O0"), *map(str, sizes)).upload(shared_daemon.api))


@pytest.mark.parametrize("seed", range(3))
def test_pages_join_to_the_whole_and_agree_with_the_stack(api, seed):
    chance = random.Random(seed)
    trace = api.upload(kit.small_bundle(3000, seed=seed, timed=True, overflows=[1500]))
    whole = calls(trace)
    assert len(whole) > 20
    assert whole == sorted(whole, key=lambda call: (call["start"], call["depth"]))
    for _ in range(8):
        start, count = chance.randrange(trace["instructions"]), chance.randrange(1, 500)
        shortest = chance.choice([0, 5, 40])
        assert calls(trace, start=start, count=count, minInstructions=shortest,
                     limit=chance.randrange(1, 30)) == overlapping(whole, start, count, shortest)
        frames = trace.json("/threads/main/stack", at=start)["frames"]
        assert [(call["function"], end(call), call["depth"])
                for call in overlapping(whole, start, 1)] \
            == [(frame["function"], frame["leftAt"], depth)
                for depth, frame in enumerate(reversed(frames))]


def test_exact_times_are_those_of_the_instructions(api):
    trace = api.upload(kit.small_bundle(timed=True))
    times = [row["timeNs"] for row in trace.page(count=100000, fields="timeNs")["instructions"]]
    times.append(times[-1])
    assert len(set(times)) > 2
    for call in calls(trace):
        assert call["timeNs"] == times[call["start"]]
        assert int(call["durationNs"]) == int(times[end(call)]) - int(call["timeNs"])
    estimated = [int(call["timeNs"]) for call in calls(trace, times="estimated")]
    assert estimated == sorted(estimated)
    assert int(times[0]) <= estimated[0] < estimated[-1] <= int(times[-1])


def test_a_trace_without_time_has_none(trace):
    page, = pages(trace)
    assert page["times"] == "none"
    assert {(call["timeNs"], call["durationNs"]) for call in page["calls"]} == {(None, None)}


def test_a_long_range_is_paged_and_agrees_with_the_zoomed_out_view(nested):
    trace = nested(300, 2000)
    decoded = list(pages(trace, minInstructions=LONG_CALL - 1, times="none"))
    indexed, = pages(trace, minInstructions=LONG_CALL, times="none")
    assert len(decoded) > 1
    assert "main" in [call["function"] for call in indexed["calls"]]
    assert indexed["calls"] == [call for page in decoded for call in page["calls"]
                                if call["instructions"] >= LONG_CALL]


def test_a_deep_stack_at_the_start_is_paged(nested):
    trace = nested(DEPTH, 1)
    outermost = next(call for call in calls(trace, minInstructions=1 << 20)
                     if call["function"] == "main")
    at = outermost["start"] + outermost["instructions"] * 2 // 3
    found = list(pages(trace, start=at, count=1, limit=30000))
    depths = [call["depth"] for page in found for call in page["calls"]]
    assert len(found) > 2 and max(len(page["calls"]) for page in found) == 30000
    assert depths == list(range(trace.json("/threads/main/stack", at=at, limit=1)["depth"]))


@pytest.mark.parametrize("route, name, value, status", [
    ("/threads/main/calls", "cursor", "12", 400), ("/threads/main/calls", "cursor", "1-x", 400),
    ("/export", "format", "svg", 400), ("/export", "tid", "7", 404),
])
def test_a_bad_parameter_is_named(trace, route, name, value, status):
    assert value in kit.problem(trace.get(route, **{name: value}), status)["detail"]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("query", [{}, {"start": 700, "count": 600, "minInstructions": 4}])
def test_the_export_has_the_calls_and_the_gaps(api, timed, query):
    trace = api.upload(kit.small_bundle(timed=timed, overflows=[1000]))
    timeline = trace.json("/export", format="perfetto", **query)
    found, expected = slices(timeline), calls(trace, **query)
    assert [(each["name"], each["depth"], each["args"]["start"]) for each in found] \
        == [(call["function"], call["depth"], call["start"]) for call in expected]
    assert [event["args"]["before"] for event in timeline["traceEvents"] if event["ph"] == "i"] \
        == [error["before"] for error in trace.errors()] != []
    assert timeline["otherData"]["axis"] == ("time" if timed else "instructions")
    if not timed:
        first, last = query.get("start", 0), 1300 if query else trace["instructions"]
        assert [(round(each["ts"] * 1000), round(each["end"] * 1000)) for each in found] \
            == [(max(call["start"], first), min(end(call), last)) for call in expected]


def test_an_export_stops_when_its_client_leaves(daemon, nested):
    trace = nested(300, 2000)
    with daemon.api.get(f"{trace.path}/export", stream=True) as reply:
        assert reply.raw.read(15) == b'{"traceEvents":'
        busy = set(daemon.workers())
    kit.wait_until(lambda: busy - set(daemon.workers()), "the worker to end")
    assert calls(trace, count=1)
