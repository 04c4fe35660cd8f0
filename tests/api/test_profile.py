"""Profiles count exactly what ran."""

import collections
import json
import random

import pytest

import kit

CPP_NAMES = {"_ZN4shop4Cart3addEi": "shop::Cart::add"}

# Each `jz` that is taken ends the descent.
PING_PONG = """
FUNCTION _start
    call ping
1:  nop
    jz 1b
    jmp 1b
END _start
FUNCTION ping
    jz 1f
    call pong
1:  ret
END ping
FUNCTION pong
    jz 1f
    call ping
1:  ret
END pong
"""


def rows(trace, **query):
    return trace.json("/profile", limit=100000, **query)["functions"]


def column(trace, name, **query):
    return {row["function"]: row[name] for row in rows(trace, **query) if row[name]}


def folded(trace, **query):
    text = kit.client.expect(trace.get("/profile", format="folded", **query), 200).text
    pairs = [line.rsplit(" ", 1) for line in text.splitlines()]
    paths = {tuple(path.split(";")): int(count) for path, count in pairs}
    assert len(paths) == len(pairs)
    return paths


def truth(*threads, start=0):
    """Counters of calls, self, total and paths, from the stack at every instruction."""
    calls, own, total, paths = (collections.Counter() for _ in range(4))
    for thread in threads:
        previous = None
        for index in range(start, len(thread.addresses)):
            stack = thread.stack(index)
            names = [CPP_NAMES.get(each.function, each.function) for each in reversed(stack)]
            if not stack[0].offset and (not previous or previous.kind == "call"
                                        or previous.function != stack[0].function):
                calls[names[-1]] += 1
            own[names[-1]] += 1
            total.update(set(names))
            paths[tuple(name for i, name in enumerate(names) if names[i - 1:i] != [name])] += 1
            previous = stack[0]
    return calls, own, total, paths


def measured(trace, **query):
    names = "calls", "selfInstructions", "totalInstructions"
    return *(column(trace, name, **query) for name in names), folded(trace, **query)


@pytest.mark.parametrize("seed", range(3))
def test_each_thread_and_their_sum_agree_with_what_ran(api, seed):
    threads = [kit.record(kit.demo(), 3000, tid=100 + i, seed=seed * 2 + i, psb_period=128,
                          interrupts=0.02 * seed) for i in range(2)]
    trace = api.upload(kit.per_thread_bundle(*threads))
    assert measured(trace) == truth(*threads)
    for thread in threads:
        assert measured(trace, tid=thread.tid) == truth(thread)
        assert trace.json("/profile", tid=thread.tid, limit=1)["instructions"] == 3000


def test_the_tree_has_the_heaviest_folded_paths(api):
    threads = [kit.record(kit.demo(), 3000, tid=100 + i, seed=i) for i in range(2)]
    trace = api.upload(kit.per_thread_bundle(*threads))
    tree, names = trace.json("/paths")["paths"], {None: ()}
    for path in tree:
        names[path["id"]] = (*names[path["parent"]], path["function"])
    truths = truth(*threads)[3]
    assert {names[path["id"]]: path["selfInstructions"] for path in tree} == truths
    for path in tree:
        name = names[path["id"]]
        assert path["totalInstructions"] == sum(
            count for each, count in truths.items() if each[:len(name)] == name)
        assert trace.json("/paths", under=path["id"])["paths"] == [
            each for each in tree if all(a == b for a, b in zip(names[each["id"]], name))]
    few = trace.json("/paths", limit=3)
    assert (few["paths"], few["omitted"], few["instructions"]) == (tree[:3], len(tree) - 3, 6000)
    kit.problem(trace.get("/paths", under=len(tree)), 404)
    for row in rows(trace):
        assert column(trace, "selfInstructions", tid=row["tid"])[row["function"]] * 2 >= \
            row["selfInstructions"]


def test_paths_too_deep_to_keep_still_count(api):
    thread = kit.record(kit.assemble(PING_PONG), 2200, script=[False] * 700 + [True])
    trace = api.upload(kit.per_thread_bundle(thread))
    *counts, paths = measured(trace)
    assert counts == list(truth(thread)[:3])
    assert sum(paths.values()) == 2200 and max(map(len, paths)) == 512
    assert {("[truncated]", "ping"), ("[truncated]", "pong")} < set(paths)


def test_recursion_counts_once_where_paths_are_lost(api):
    """Far down, the same short descents come again and again."""
    chance = random.Random(1)
    script = [False] * 520
    for _ in range(60):
        script += [False] * chance.randrange(6) + [True, chance.random() < 0.8]
    program = PING_PONG.replace("call ping\n1:  ret", "2:  call ping\n    jz 2b\n1:  ret")
    thread = kit.record(kit.assemble(program), 2200, script=script)
    *counts, paths = measured(api.upload(kit.per_thread_bundle(thread)))
    assert counts == list(truth(thread)[:3])
    assert ("[truncated]", "pong") in paths


@pytest.mark.parametrize("depth", [6, 7, 700])
def test_callers_from_before_a_wrapped_start_get_their_share(api, depth):
    thread = kit.record(kit.assemble(PING_PONG), depth * 3 + 100, script=[False] * depth + [True],
                        psb_period=1, compress_returns=False)
    bundle = kit.per_thread_bundle(thread)
    data = bundle.files["threads/100.intelpt_trace"]
    starts = [at for at in range(len(data)) if data.startswith(kit.PSB, at)]
    bundle.files["threads/100.intelpt_trace"] = data[starts[depth]:]
    trace = api.upload(bundle)
    start = len(thread.addresses) - trace["instructions"]
    assert 3 < start < depth * 2
    _, own, total, paths = measured(trace)
    _, true_own, true_total, true_paths = truth(thread, start=start)
    assert (own, total) == (true_own, true_total)
    assert sum(paths.values()) == trace["instructions"]
    assert depth > 100 or paths == true_paths


@pytest.mark.parametrize("order, name", [("self", "selfInstructions"), ("calls", "calls"),
                                         ("total", "totalInstructions")])
def test_pages_come_in_order(trace, order, name):
    found, cursor = [], ""
    while cursor is not None:
        page = trace.json("/profile", sort=order, limit=4, cursor=cursor)
        found += page["functions"]
        cursor = page["nextCursor"]
    assert len(found) > 4 and found == rows(trace, sort=order)
    assert [row[name] for row in found] == sorted((row[name] for row in found), reverse=True)


def test_a_module_keeps_its_own_functions(api):
    trace = api.upload(kit.per_thread_bundle(kit.record([kit.library_user(), kit.library()], 500)))
    row, = rows(trace, module="libsum.so")
    assert row in rows(trace) and row["calls"] == column(trace, "calls")["checksum@plt"]
    assert folded(trace, module="libsum.so") == {("_start", "checksum"): row["selfInstructions"]}


def test_code_without_a_symbol_goes_by_module_and_offset(api):
    program = kit.demo(mark="stripped of symbols")
    bundle = kit.per_thread_bundle(kit.record(program, 300))
    bundle.files["modules/demo"] = kit.demo(mark="stripped of symbols", flags=("-s",)).data
    for module in bundle.description["processes"][0]["modules"]:
        module.pop("uuid", None)
    trace = api.upload(bundle)
    assert {row["function"] for row in rows(trace)} == {None}
    assert {path[-1] for path in folded(trace)} == {f"demo+{row['offset']}" for row in rows(trace)}
    assert sum(folded(trace).values()) == 300


def test_names_cannot_break_a_folded_line(api):
    bundle = kit.small_bundle(mark="odd names")
    bundle.files["modules/demo"] = bundle.files["modules/demo"].replace(b"parse\0", b"p;r\ne\0")
    trace = api.upload(bundle)
    assert "p;r\ne" in column(trace, "calls")
    assert ("_start", "main", "p:r?e") in folded(trace)


@pytest.mark.parametrize("status, query, word", [
    (404, {"tid": 7}, "thread 7"), (400, {"tid": "x"}, "tid"), (404, {"module": "x.so"}, "x.so"),
    (400, {"cursor": "x"}, "cursor"), (400, {"format": "folded", "limit": 1}, "limit")])
def test_a_wrong_parameter_is_named(trace, status, query, word):
    assert word in kit.problem(trace.get("/profile", **query), status)["detail"]


@pytest.mark.parametrize("name", ["failing-test", "per-cpu", "kernel", "unwinding", "wrapped"])
def test_real_programs_agree_with_their_truth(api, corpus, name):
    known = json.loads((corpus / f"bundles/{name}.truth.json").read_text())
    trace = api.upload((corpus / f"bundles/{name}.tar.zst").read_bytes())
    for tid, thread in trace.threads().items():
        found = rows(trace, tid=tid)
        assert sum(row["selfInstructions"] for row in found) == thread["instructions"]
        assert sum(folded(trace, tid=tid).values()) == thread["instructions"]
        assert all(row["selfInstructions"] <= row["totalInstructions"] <= thread["instructions"]
                   for row in found)
    counts = {row["function"]: {"entries": row["calls"],
                                "selfInstructions": row["selfInstructions"]} for row in rows(trace)}
    assert known.get("functions", {}).items() <= counts.items()
