"""The layers of PT traces: which task ran each range of instructions, and on which CPU."""

import random
import struct

import pytest

import kit
from kit.machine import (PERF_RECORD_LOST, PERF_RECORD_MISC_SWITCH_OUT,
                         PERF_RECORD_SWITCH_CPU_WIDE, SWITCH)
from kit.stream import Clock

SCHEDULER = """
FUNCTION _start
1:  nop
    jne 1b          # taken 0.97
    call schedule
    jmp 1b
END _start
FUNCTION schedule
    nop             # out
    nop
    call SWITCH
    nop
    nop             # in
    ret
END schedule
FUNCTION SWITCH
    nop             # switch
    ret
END SWITCH
"""
CPU = 2


class Scheduled:
    """One CPU of a kernel trace. `owners` has the tid that ran each instruction."""

    def __init__(self, function="__switch_to", psb_period=64, step=6000):
        image = kit.assemble(SCHEDULER.replace("SWITCH", function), "vmlinux", link="kernel")
        self.cpu = kit.Thread(image, tid=CPU, stream=kit.Stream(timed=True, psb_period=psb_period))
        for _ in range(6000 // step):
            self.cpu.run(step)
        chance, tid = random.Random(1), 10
        self.owners, self.records = [], []
        for ran, tsc in zip(self.cpu.instructions, self.cpu.times):
            if ran.hint == "switch":
                tid = chance.choice([each for each in (0, 10, 11, 20) if each != tid])
            elif ran.hint in ("in", "out"):
                misc = PERF_RECORD_MISC_SWITCH_OUT if ran.hint == "out" else 0
                self.records.append(SWITCH.pack(PERF_RECORD_SWITCH_CPU_WIDE, misc, SWITCH.size, 0,
                                                0, tid // 10 * 10, tid, Clock.nanoseconds(tsc)))
            self.owners.append(tid)

    def bundle(self, records=slice(None)):
        bundle = kit.kernel_bundle(self.cpu)
        bundle.description["cpus"].clear()
        bundle.add_cpu(CPU, self.cpu.stream.data(), b"".join(self.records[records]))
        return bundle


def rows(trace, layer, **query):
    return trace.json(f"/layers/{layer}", **query)["threads"]


def owners(trace, layer="tasks"):
    """The id of each instruction's row. The ranges must tile the CPU's thread."""
    found = []
    for start, count, tid, row in sorted((each["start"], each["count"], each["tid"], row["id"])
                                         for row in rows(trace, layer) for each in row["ranges"]):
        assert (start, tid) == (len(found), CPU)
        found += [row] * count
    assert len(found) == trace["instructions"]
    return found


def reasons(trace):
    return {layer["name"]: layer["reason"] for layer in trace.json("/layers")["layers"]
            if not layer["available"]}


@pytest.mark.parametrize("psb_period", [40, 200, 10**6])
def test_the_switch_function_makes_cuts_exact_however_coarse_the_time(api, psb_period):
    run = Scheduled(psb_period=psb_period)
    trace = api.upload(run.bundle())
    assert owners(trace) == run.owners
    assert owners(trace, "processes") == [tid // 10 * 10 for tid in run.owners]
    assert set(owners(trace, "cpus")) == {CPU}
    assert [row["on"] for row in rows(trace, "tasks", pid=10)] == [{"layer": "cpus", "id": CPU}] * 2
    assert set(reasons(trace)) == {"goroutines"}


def test_without_its_symbol_cuts_are_as_good_as_the_time(api):
    run = Scheduled("anonymous", psb_period=4096, step=2)
    found = owners(api.upload(run.bundle()))
    assert all(ours in (true, None) for ours, true in zip(found, run.owners))
    assert sum(ours == true for ours, true in zip(found, run.owners)) > 0.85 * len(found)


def test_what_no_record_covers_belongs_to_the_unknown_task(api):
    run = Scheduled(psb_period=4096, step=10)
    found = owners(api.upload(run.bundle(slice(20, -20))))
    cuts = [index for index, ran in enumerate(run.cpu.instructions) if ran.hint == "switch"]
    first, last = cuts[9], cuts[-10]
    assert found[first:last] == run.owners[first:last]
    assert set(found[:first] + found[last:]) == {None}


def test_a_kernel_trace_without_switches_has_only_cpus(api):
    trace = api.upload(Scheduled().bundle(slice(0)))
    assert "context-switch" in reasons(trace)["tasks"]
    assert "context-switch" in kit.problem(trace.get("/layers/processes"), 409)["detail"]
    assert set(owners(trace, "cpus")) == {CPU}


def test_rows_and_ranges_are_paged(api):
    trace = api.upload(Scheduled().bundle())
    whole = rows(trace, "tasks")
    first = trace.json("/layers/tasks", limit=3)
    assert first["threads"] + rows(trace, "tasks", cursor=first["nextCursor"]) == whole
    row, = rows(trace, "tasks", pid=20, rangeStart=2, rangeLimit=3)
    assert row["ranges"] == whole[-1]["ranges"][2:5]
    assert (row["nextRangeStart"], row["rangeCount"]) == (5, len(whole[-1]["ranges"]))
    for each in whole:
        page = trace.json("/layers/tasks", row=each["id"], limit=1)
        assert (page["threads"], page["nextCursor"]) == ([each], None)
    assert rows(trace, "tasks", row=12) == []
    kit.problem(trace.get("/layers/tasks", cursor="x"), 400)
    kit.problem(trace.get("/layers/fibers"), 404)


def test_a_cpu_lists_the_turns_of_a_per_cpu_trace_in_order(api):
    machine = kit.Machine()
    one, other = (kit.Thread(kit.demo(), tid=tid) for tid in (100, 101))
    for thread, cpu in (one, 0), (other, 0), (one, 0), (one, 3):
        machine.run(thread, cpu, 50)
    trace = api.upload(machine.bundle(one, other))
    assert {row["id"]: [(each["tid"], each["start"], each["count"]) for each in row["ranges"]]
            for row in rows(trace, "cpus")} == {
        0: [(100, 0, 50), (101, 0, 50), (100, 50, 50)], 3: [(100, 100, 50)]}
    assert [(row["id"], row["on"]["id"], row["instructions"]) for row in rows(trace, "tasks")] == [
        (100, 3, 150), (101, 0, 50)]


def test_a_per_thread_trace_has_tasks_but_no_cpus(trace):
    assert set(reasons(trace)) == {"cpus", "goroutines"}
    process, = rows(trace, "processes")
    assert (process["id"], process["on"]) == (100, {"layer": "tasks", "id": 100})
    assert [(each["start"], each["count"]) for each in process["ranges"]] == [
        (0, trace["instructions"])]


def test_an_empty_layer_says_why(api, trace):
    assert trace.json("/layers/tasks", pid=5)["missing"] == [
        {"pid": 5, "reason": "no instruction was decoded"}]
    bundle = kit.per_thread_bundle(kit.record(kit.assemble(SCHEDULER, "absent"), 100))
    del bundle.files[bundle.description["processes"][0]["modules"][0].pop("file")]
    blind = api.upload(bundle)
    page = blind.json("/layers/tasks")
    assert page["threads"] == [] and "/opt/app/absent is missing" in page["missing"][0]["reason"]
    assert "/opt/app/absent is missing" in reasons(blind)["goroutines"]


def test_a_lost_record_makes_its_turn_unknown(api):
    run = Scheduled(psb_period=4096, step=10)
    run.records.insert(10, struct.pack("<IHHQQIIQ", PERF_RECORD_LOST, 0, 40, 0, 2, 0, 0, 0))
    found = owners(api.upload(run.bundle()))
    cuts = [index for index, ran in enumerate(run.cpu.instructions) if ran.hint == "switch"]
    assert found == run.owners[:cuts[4]] + [None] * (cuts[5] - cuts[4]) + run.owners[cuts[5]:]


def test_damaged_switches_cost_a_kernel_trace_only_its_tasks(api):
    run = Scheduled()
    run.records.append(b"cut")
    trace = api.upload(run.bundle())
    assert "cut short" in trace.warnings()["bad-switches"] and "tasks" in reasons(trace)
