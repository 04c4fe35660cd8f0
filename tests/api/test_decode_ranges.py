"""Reading a thread: ranges, fields, formats and time."""

import bisect
import json
import random

import pytest

import kit

TOTAL = 3000


@pytest.fixture(scope="module")
def timed():
    return kit.small_bundle(TOTAL, timed=True, interrupts=0.01, overflows=[1000])


@pytest.fixture(scope="module")
def stored(shared_daemon, timed):
    return shared_daemon.api.upload(timed)


@pytest.fixture
def trace(daemon, stored):
    return stored


def times_of(trace, field):
    return [int(row[field]) for row in trace.read(fields=field)[0]]


@pytest.mark.parametrize("query, start, end", [
    ({}, 0, 100),
    ({"start": 1234, "count": 1}, 1234, 1235),
    ({"start": TOTAL - 10, "count": 10}, TOTAL - 10, TOTAL),
    ({"start": TOTAL - 10, "count": 500}, TOTAL - 10, TOTAL),
    ({"start": TOTAL + 10}, TOTAL, TOTAL),
    ({"start": -1}, TOTAL - 1, TOTAL),
    ({"start": -300, "count": 20}, TOTAL - 300, TOTAL - 280),
    ({"start": -TOTAL, "count": 5}, 0, 5),
    ({"start": -TOTAL - 50, "count": 100000}, 0, TOTAL),
], ids=str)
def test_a_range_is_cut_to_fit(trace, timed, query, start, end):
    page = trace.page(**query)
    assert (page["total"], page["start"]) == (TOTAL, start)
    assert page["next"] == (end if end < TOTAL else None)
    assert [(row["index"], int(row["address"], 16)) for row in page["instructions"]] == list(
        enumerate(timed.thread.addresses))[start:end]


@pytest.mark.parametrize("name, value", [
    ("start", "first"), ("start", "1.5"), ("start", 2**64), ("count", -1), ("count", 100001),
    ("fields", "address,colour"), ("format", "xml"), ("time", "noon"), ("cuont", 1)])
def test_a_bad_parameter_is_named(trace, name, value):
    reply = trace.get("/threads/main/instructions", **{name: value})
    assert name in kit.problem(reply, 400)["detail"]


def test_an_unknown_thread_is_not_found(trace):
    assert "4242" in kit.problem(trace.get("/threads/4242/instructions"), 404)["detail"]


def test_fields_returns_those_alone(trace):
    whole = trace.page(start=50)["instructions"]
    for names in [[name] for name in whole[0]] + [["address", "cpu"], ["timeNs", "index", "text"]]:
        assert trace.page(start=50, fields=",".join(names))["instructions"] == [
            {name: row[name] for name in names} for row in whole]


def test_ndjson_holds_the_same_instructions_and_events(trace):
    reply = trace.get("/threads/main/instructions", format="ndjson", count=10**9)
    assert reply.headers["Content-Type"].startswith("application/x-ndjson")
    lines = [json.loads(line) for line in reply.text.splitlines()]
    instructions, events = trace.read()
    assert [line for line in lines if "index" in line] == instructions
    assert [line.get("event", line) for line in lines if "index" not in line] == events


def test_text_has_a_line_for_each_instruction(trace, timed):
    reply = trace.get("/threads/main/instructions", format="text", count=10**9)
    assert reply.headers["Content-Type"].startswith("text/plain")
    lines = iter(reply.text.splitlines())
    for index, address in enumerate(timed.thread.addresses):
        assert any(str(index) in line and f"{address:x}" in line for line in lines), index
    assert "overflow" in reply.text and "shop::Cart::add" in reply.text


def test_time_is_close_to_the_truth_and_never_runs_backwards(trace, timed):
    decoded, truth = times_of(trace, "tsc"), timed.thread.times
    assert decoded == sorted(decoded)
    # The packets give the time at least at each system call, and so bound it that closely.
    calls = [0, *(index + 1 for index, ran in enumerate(timed.thread.instructions[:-1])
                  if ran.kind == "far-call"), TOTAL - 1]
    for first, last in zip(calls, calls[1:]):
        assert all(truth[first] <= tsc <= truth[last] for tsc in decoded[first:last])
    assert times_of(trace, "timeNs") == [kit.Clock.nanoseconds(tsc) for tsc in decoded]


def test_a_clock_that_steps_back_does_not_take_time_with_it(api):
    thread = kit.record(kit.demo(), 500, timed=True, psb_period=128)
    for new_segment in False, True:
        thread.stream.clock.tsc -= 10**6
        if new_segment:
            thread.stream.psb()
        thread.run(500)
    trace = api.upload(kit.per_thread_bundle(thread))
    decoded = times_of(trace, "tsc")
    assert trace.addresses() == thread.addresses
    assert decoded == sorted(decoded)
    assert [int(row["tsc"]) for row in trace.page(start=-5)["instructions"]] == decoded[-5:]


def test_without_a_conversion_there_are_ticks_but_no_nanoseconds(api):
    bundle = kit.small_bundle(timed=True)
    del bundle.description["tscPerfZeroConversion"]
    trace = api.upload(bundle)
    row, = trace.page(count=1)["instructions"]
    assert (row["tsc"], row["timeNs"]) == (str(bundle.thread.times[0]), None)
    assert "time" in kit.problem(trace.get("/threads/main/instructions", time=1), 400)["detail"]


def test_time_finds_the_first_instruction_that_is_not_earlier(trace):
    times = times_of(trace, "timeNs")
    known = random.Random(0).sample(sorted(set(times)), 10)
    for time in [0, times[0], times[-1], times[-1] + 1, *known, *(each + 1 for each in known)]:
        assert trace.page(time=time, count=1)["start"] == bisect.bisect_left(times, time)


def eventful_thread(seed):
    bundle = kit.small_bundle(1200, seed=seed, psb_period=100, timed=True, noise=True,
                              interrupts=0.03, overflows=[0, 300, 301, 1150])
    packets = bytearray(bundle.files["threads/100.intelpt_trace"])
    packets[len(packets) // 2:len(packets) // 2 + 4] = b"\x02\xff" * 2
    bundle.files["threads/100.intelpt_trace"] = bytes(packets)
    return bundle


def migrating_thread(seed):
    chance, machine = random.Random(seed), kit.Machine(psb_period=150)
    threads = [kit.Thread(kit.demo(), tid=tid, seed=seed, interrupts=0.02) for tid in (100, 101)]
    for turn in range(60):
        run = machine.run_with_records_lost if turn == 30 else machine.run
        run(chance.choice(threads), chance.randrange(3), chance.randrange(1, 80))
    return machine.bundle(*threads)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [eventful_thread, migrating_thread])
def test_any_paging_gives_what_one_read_does(api, make, seed):
    trace, chance = api.upload(make(seed)), random.Random(seed)
    instructions, events = trace.read()
    total = len(instructions)
    assert total > 500 and len(events) > 20
    at_events = chance.sample([event["before"] for event in events], 15)
    cuts = sorted({0, 1, total - 1, total, *at_events, *chance.sample(range(total), 30)})
    ranges = list(zip(cuts, cuts[1:]))
    pages = {start: trace.page(start=start, count=end - start)
             for start, end in chance.sample(ranges, len(ranges))}
    assert [row for start, _ in ranges for row in pages[start]["instructions"]] == instructions
    assert [event for start, _ in ranges for event in pages[start]["events"]] == events
