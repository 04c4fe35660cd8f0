"""Searching a thread, and stepping through it."""

import random

import pytest

import kit
from kit import emulated

SOURCE = (emulated.PROGRAMS / "stepping.c").read_text().splitlines()


def number(comment):
    return 1 + next(i for i, text in enumerate(SOURCE) if text.endswith(f"// {comment}"))


def line(comment):
    return f"stepping.c:{number(comment)}"


def search(trace, **query):
    return trace.json("/threads/main/search", **query)


def found(trace, **query):
    """The matches of all pages."""
    indexes = []
    while True:
        page = search(trace, **query)
        assert len(page["matches"]) <= query.get("limit", 1000)
        indexes += [match["index"] for match in page["matches"]]
        if page["next"] is None:
            return indexes
        query["from"] = page["next"]


def step(trace, index, by, direction="forward"):
    reply = trace.json("/threads/main/step", by=by, direction=direction, **{"from": index})
    assert reply["complete"]
    return reply["index"]


def frames(trace, index):
    return trace.json("/threads/main/stack", at=index)["frames"]


@pytest.fixture(scope="module")
def program(shared_daemon):
    return emulated.Run(emulated.build("stepping", "-O0")).upload(shared_daemon.api)


@pytest.mark.parametrize("seed", range(6))
def test_a_search_agrees_with_the_instructions(api, seed):
    chance = random.Random(seed)
    trace = api.upload(kit.small_bundle(4000, seed=seed, psb_period=64, interrupts=seed % 2 / 50))
    rows = trace.read()[0]
    arrivals = [row for before, row in zip([{}] + rows, rows) if row["offset"] == 0 and (
        before.get("function") != row["function"] or before["text"].startswith("call"))]
    for _ in range(25):
        field, among = chance.choice([("address", rows), ("function", arrivals)])
        value = chance.choice(among)[field]
        start = chance.randrange(len(rows))
        indexes = [row["index"] for row in among if row[field] == value]
        query = {field: value, "from": start, "limit": chance.choice([20, 1000])}
        assert found(trace, **query) == [i for i in indexes if i >= start]
        assert found(trace, direction="backward", **query) == \
            [i for i in reversed(indexes) if i <= start]


def test_entries_are_those_of_the_frames_across_gaps(api):
    trace = api.upload(kit.small_bundle(400, psb_period=64, interrupts=0.05, overflows=[90, 250]))
    tops = [frames(trace, index)[0] for index in range(trace["instructions"])]
    for function in {top["function"] for top in tops}:
        assert found(trace, function=function) == [
            index for index, top in enumerate(tops)
            if top["function"] == function and top["enteredAt"] == index]


@pytest.mark.parametrize("comment, count", [
    ("first", 1), ("long", 1), ("calls", 5), ("doubles", 10), ("inlined", 5), ("spins", 100000)])
def test_a_line_matches_once_for_each_arrival(program, comment, count):
    indexes = found(program, line=line(comment), limit=60000)
    assert len(indexes) == count
    assert frames(program, indexes[-1])[0]["line"] == number(comment)
    assert found(program, line=f"programs/{line(comment)}", direction="backward",
                 limit=60000) == indexes[::-1]


def test_an_inlined_function_matches_where_its_copies_begin(program):
    assert search(program, function="tally")["inlined"]
    assert found(program, function="tally") == found(program, line=line("inlined"))
    assert len(found(program, line=line("inlines"))) == 5


def test_a_module_narrows_a_search_and_allows_its_own_addresses(program):
    entries = found(program, function="twice", module="stepping")
    own = frames(program, entries[0])[0]["moduleAddress"]
    assert len(entries) == 10 and found(program, address=own, module="stepping") == entries
    assert found(program, function="twice", module="libc.so.6") == []


@pytest.mark.parametrize("query, hint", [
    ({"function": "twcie"}, '"twice"'), ({"function": "taly"}, '"tally"'),
    ({"line": "steping.c:6"}, '"stepping.c"'), ({"line": "ping.c:6"}, "ping.c"),
    ({"line": "stepping.c:1"}, line("inlined")), ({"address": "0x1"}, "module")], ids=str)
def test_what_never_ran_gets_a_hint(program, query, hint):
    page = search(program, **query)
    assert (page["matches"], page["next"]) == ([], None) and hint in page["hint"]


def test_a_method_is_suggested_with_its_class(trace):
    assert "shop::Cart::add" in search(trace, function="add")["hint"]


@pytest.mark.parametrize("query, named", [
    ({}, "function"), ({"function": "main", "line": "a.c:1"}, "one of"), ({"line": "a.c"}, "line"),
    ({"line": "a.c:0"}, "line"), ({"address": "1234"}, "address"),
    ({"function": "main", "module": "steping"}, "stepping")], ids=str)
def test_a_bad_search_is_refused(program, query, named):
    assert named in kit.problem(program.get("/threads/main/search", **query), 400)["detail"]


def test_a_step_past_either_end_is_null(program):
    assert step(program, 7, "instruction") == 8
    for by in "instruction", "line", "over", "out":
        assert step(program, 0, by, "backward") is None
        assert step(program, -1, by) is None


@pytest.mark.parametrize("by, start, visits", [
    ("over", "first", ["long", "calls", "inlined"]), ("line", "calls", ["doubles", "inlined"])])
def test_steps_back_undo_steps_forward(program, by, start, visits):
    stops = found(program, line=line(start))[:1]
    for _ in range(4 if by == "over" else 12):
        stops.append(step(program, stops[-1], by))
    tops = [frames(program, index)[0] for index in stops]
    assert {number(comment) for comment in visits} <= {top["line"] for top in tops}
    assert by == "line" or {top["function"] for top in tops} == {"main", "tally"}
    assert [step(program, index, by, "backward") for index in stops[1:]] == stops[:-1]


def test_a_step_out_ends_beside_the_call(program):
    inside = found(program, line=line("spins"), limit=60000)[50000]
    frame = frames(program, inside)[0]
    assert step(program, inside, "out") == frame["leftAt"]
    assert step(program, inside, "out", "backward") == frame["enteredAt"] - 1
    inlined = found(program, function="tally")[0]
    after = step(program, inlined, "out")
    assert [frames(program, i)[0]["function"] for i in (after - 1, after)] == ["tally", "main"]


def test_a_step_out_passes_tail_calls(trace):
    depths = [len(frames(trace, index)) for index in range(300)]
    for index in random.Random(0).sample(range(300), 60):
        shallower = [i for i, depth in enumerate(depths) if depth < depths[index]]
        if shallower and shallower[-1] > index:
            assert step(trace, index, "out") == min(i for i in shallower if i > index)
        assert step(trace, index, "out", "backward") == \
            max((i for i in shallower if i < index), default=None)


def test_a_function_is_found_by_its_module_and_entry(program):
    entries = found(program, function="twice")
    entry = frames(program, entries[0] + 1)[0]["entry"]
    assert found(program, function=f"stepping+{entry}") == entries
    assert program.json("/threads/main/instructions", start=entries[0] + 1, count=1,
                        fields="entry")["instructions"] == [{"entry": entry}]
    assert search(program, function=f"libc.so.6+{entry}")["hint"]


def test_a_step_by_own_line_passes_other_code(program):
    first = step(program, 0, "own-line")
    assert first == found(program, function="main")[0]
    assert step(program, first, "own-line") == found(program, line=line("first"))[0]
    assert frames(program, step(program, -1, "own-line", "backward"))[0]["function"] == "main"
    before = program.json("/threads/main/step", by="own-line", direction="backward",
                          **{"from": first})
    assert (before["index"], before["lineless"]) == (None, True)


@pytest.mark.parametrize("slice_", [1, 7, 100])
def test_activity_is_the_deepest_stack_of_each_slice(trace, slice_):
    depths = [sum(not frame["inlined"] for frame in frames(trace, i)) for i in range(50, 250)]
    reply = trace.json("/threads/main/activity", start=50, slice=slice_, limit=200 // slice_)
    assert reply["depths"] == [max(depths[i:i + slice_]) for i in range(0, 201 - slice_, slice_)]


def test_activity_is_sampled_in_long_slices(program):
    exact = program.json("/threads/main/activity", slice=16384)
    sampled = program.json("/threads/main/activity", slice=32768)
    assert sampled["sampled"] and not exact["sampled"]
    assert len(sampled["depths"]) == -(-program["instructions"] // 32768)
    spinning = found(program, line=line("spins"), limit=60000)[50000]
    assert sampled["depths"][spinning // 32768] == exact["depths"][spinning // 16384] == \
        len(frames(program, spinning))
