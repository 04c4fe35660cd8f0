"""Finding ftrace events: by task and function, from a position, and at a call's other end."""

import fnmatch
import random

import pytest

import kit
from kit.ftrace import Tracefs, small_tracefs
from kit.vmcore import PANIC, ToyKernel
from test_contract import check_reply

SYMBOLS = {0x1000: "vfs_read", 0x2000: "vfs_write.isra.0", 0x3000: "schedule", 0x4000: "rare",
           0x5000: "end"}
COMMS = {7: "init", 8: "kworker/0:1", 9: "kworker/1:0", 10: "Web [x]"}


class Graph(Tracefs):
    def __init__(self):
        super().__init__(comms=COMMS, symbols=SYMBOLS)
        fields = ["unsigned long func", "int depth"]
        self.enter = self.define("funcgraph_entry", fields, system="ftrace")
        self.leave = self.define("funcgraph_exit", fields + ["u64 calltime"], system="ftrace")
        self.tick = self.define("tick", ["unsigned long func"])


@pytest.fixture(scope="module")
def calls(shared_daemon):
    """Tasks that call at random and move between CPUs, over several chunks.

    Gives the trace, each event's (task, function), and the [entry, exit] of each call.
    """
    chance, fs = random.Random(3), Graph()
    stacks, truth, pairs = {}, [], []
    for position in range(30_000):
        pid, cpu = chance.choice([0, 7, 8, 9, 10, 11]), chance.randrange(2)
        stack = stacks.setdefault(pid or -cpu, [])
        # The outermost calls last for most of the trace.
        if chance.random() < 0.1:
            address, record = None, fs.tick(pid, func=0x1000)
        elif len(stack) > (position < 29_000) and chance.random() < 0.55:
            address, pair = stack.pop()
            pair[1] = position
            record = fs.leave(pid, func=address, depth=len(stack), calltime=pair[0] + 1)
        else:
            address = chance.choices([0x1000, 0x2004, 0x3000, 0x4000], [9, 9, 9, 0.005])[0]
            record = fs.enter(pid, func=address, depth=len(stack))
            pairs.append([position, None])
            stack.append((address, pairs[-1]))
        fs.buffer(cpu).add(position + 1, record)
        truth.append((COMMS.get(pid, "" if pid else "<idle>"),
                      SYMBOLS[address & ~0xfff].split(".")[0] if address else ""))
    return shared_daemon.api.upload(fs.tar()), truth, pairs


@pytest.mark.parametrize("query, tasks, functions", [
    ({"task": "kworker*"}, "kworker*", "*"),
    ({"task": "kworker*", "pid": "7-8"}, "kworker/0:1", "*"),
    ({"task": "Web [x]"}, "Web*", "*"),
    ({"task": "swapper"}, "<idle>", "*"),
    ({"function": "rare"}, "*", "rare"),
    ({"function": "vfs_write"}, "*", "vfs_write"),
    ({"function": "vfs_read, vfs_write.isra.0"}, "*", "vfs_*"),
    ({"function": "vfs_*", "task": "init"}, "init", "vfs_*"),
    ({"function": "end"}, "*", "end"),
])
def test_a_filter_by_name_gives_the_same_events_from_any_position(calls, query, tasks, functions):
    trace, truth, _ = calls
    want = [at for at, (task, function) in enumerate(truth)
            if fnmatch.fnmatch(task, tasks) and fnmatch.fnmatch(function, functions)]
    for position in [0, 8191, 8192, 30_000, *want[-1:], *random.Random(1).sample(range(30_000), 4)]:
        page = trace.json("/events", position=position, count=40, **query)
        first = sum(at < position for at in want)
        assert (page["total"], page["start"]) == (len(want), first)
        assert [event["position"] for event in page["events"]] == want[first:first + 40]


def test_the_function_tracer_and_probes_name_a_function(api):
    fs = Tracefs(symbols=SYMBOLS)
    call = fs.define("function", ["unsigned long ip", "unsigned long parent_ip"], system="ftrace")
    probe = fs.define("mine", ["unsigned long __probe_ip"], system="kprobes")
    for time, record in enumerate([call(ip=0x3004, parent_ip=0x1010), probe(__probe_ip=0x3008),
                                   call(ip=0x1004, parent_ip=0x3010)]):
        fs.buffer().add(time, record)
    found = api.upload(fs.tar()).json("/events", function="schedule")["events"]
    assert [event["position"] for event in found] == [0, 1]


def test_either_end_of_a_call_leads_to_the_other(calls):
    trace, _, pairs = calls
    chosen = pairs[:12] + pairs[-8:] + random.Random(2).sample(pairs, 20)
    assert any(end is None for _, end in chosen)
    assert any(end and end - start > 20_000 for start, end in chosen)
    for start, end in chosen:
        for position in {start, end} - {None}:
            reply = trace.get("/events/call", position=position)
            found = reply.json()
            assert (found["entry"], found["exit"]) == (start, end)
            assert found["reason"] is None if end else "had not returned" in found["reason"]
    check_reply(reply)


def test_an_end_that_was_lost_is_not_made_up(api):
    fs = Graph()
    fs.buffer().overruns = 5
    for position, record in enumerate([
        fs.leave(7, func=0x1000, depth=1),
        fs.enter(7, func=0x3000, depth=1),
        fs.leave(7, func=0x3000, depth=1, calltime=25),  # of a later call
        fs.enter(7, func=0x3000, depth=1),
        fs.leave(7, func=0x2000, depth=0),
        fs.enter(7, func=0x1000, depth=0),
        fs.enter(7, func=0x4000, depth=0),  # an interrupt, as that returns
        fs.leave(7, func=0x4000, depth=0),
        fs.leave(7, func=0x1000, depth=0),
    ]):
        fs.buffer().add(10 * (position + 1), record)
    trace = api.upload(fs.tar())
    found = [trace.json("/events/call", position=position) for position in range(9)]
    assert [(each["entry"], each["exit"]) for each in found] == [
        (None, 0), (1, None), (None, 2), (3, None), (None, 4), (5, 8), (6, 7), (6, 7), (5, 8)]
    assert "began before" in found[0]["reason"] and "lost" in found[3]["reason"]


def test_refusals_name_their_cause(calls):
    trace, truth, _ = calls
    for query in ({"task": "kworker"}, {"function": "vfs"}, {"position": 1, "start": 1},
                  {"position": 1, "time": 1}, {"function": "rare," * 257}):
        assert next(iter(query)) in kit.problem(trace.get("/events", **query), 400)["detail"]
    assert "position" in kit.problem(trace.get("/events/call"), 400)["detail"]
    for position in truth.index(("init", "")), len(truth):
        reply = trace.get("/events/call", position=position)
        assert "no entry or exit" in kit.problem(reply, 404)["detail"]


def test_the_instance_that_recorded_last_reaches_the_panic(api):
    fs = small_tracefs()
    assert api.upload(fs.tar()).json("/kernel")["panicInstance"] is None
    for name, time in ("early", 5), ("late", 20_000_000), ("cycles", 1 << 40), ("wall", 1 << 58):
        fs.buffer(0, name).add(time, fs.formats[0](n=0))
    fs.extra = {"panic": PANIC, "instances/cycles/trace_clock": "local [x86-tsc]\n",
                "instances/wall/trace_clock": "[tai]\n"}
    kernel = api.upload(fs.tar()).json("/kernel")
    assert kernel["panicInstance"] == "late"
    assert [each["name"] for each in kernel["instances"] if not each["nanoseconds"]] == ["cycles"]


def test_a_dump_is_explained_by_its_panic(api, tmp_path):
    trace = api.upload(ToyKernel(tmp_path).vmcore())
    assert trace.json("/kernel")["panicInstance"] == ""
    reply = trace.get("/explanation")
    check_reply(reply)
    explanation = reply.json()
    failure, = explanation["failures"]
    assert (explanation["outcome"], failure["kind"], failure["message"]) == \
        ("failed", "panic", PANIC)
    assert explanation["suspects"] == []
    assert PANIC in kit.run_command("explain", trace.id, "--server", api.url).stdout
