"""Without PT hardware too, the packets hold the instructions that ran, however a thread ends."""

import itertools
import json
import shutil
import signal
import subprocess
import time

import pytest

import kit
from kit.client import expect
from kit.emulated import bare, last, scenes, single_step, symbol


@pytest.mark.parametrize("backend, bits", [("emulator", 64), ("emulator", 32), ("translator", 64)])
@pytest.mark.parametrize("flags", [[], ["--psb-period=256", "--no-tsc"]])
def test_the_addresses_equal_those_from_single_stepping(record, api, backend, bits, flags):
    stepped = single_step(bare(bits))
    trace = record(bare(bits), flags=flags).upload(api)
    assert len(stepped) > 20000
    assert trace.addresses() == stepped
    assert (trace["errors"], trace["warnings"]) == (0, [])
    assert trace["recording"]["backend"] == backend


@pytest.mark.skipif(not shutil.which("lldb-22"), reason="lldb-22 is not installed")
@pytest.mark.parametrize("scene", ["call_null", "survive"])
def test_lldb_finds_the_same_instructions(record, api, tmp_path, scene):
    run = record(scenes(), scene)
    subprocess.run(["lldb-22", "--batch", "--no-lldbinit",
                    "-o", f"trace load {run.folder}/trace.json",
                    "-o", "thread trace dump instructions --forwards --all --raw --json "
                          f"--file {tmp_path}/dump"], check=True, timeout=60)
    items = json.loads((tmp_path / "dump").read_text())
    assert [item for item in items if "error" in item] == []
    assert [int(item["loadAddress"], 16) for item in items] == run.upload(api).addresses()


@pytest.mark.parametrize("scene, name", [
    *((scene, "SIGSEGV") for scene in ("store", "load", "absolute", "vector", "copy", "call_null",
                                       "call_through_null", "return_to_null",
                                       "call_without_stack")),
    ("divide", "SIGFPE"), ("illegal", "SIGILL"), ("breakpoint", "SIGTRAP")])
def test_the_last_instruction_is_the_one_that_faulted(record, api, scene, name):
    run = record(scenes(), scene)
    assert run.result.returncode == -signal.Signals[name]
    assert "qemu" not in run.result.stderr
    trace = run.upload(api)
    assert (trace["errors"], trace["signal"]) == (0, name)
    assert int(last(trace)["address"], 16) == symbol(f"culprit_{scene}")


@pytest.mark.parametrize("delay_us", [1000, 3000, 7000])
def test_a_small_ring_survives_sigkill(record, api, delay_us):
    run = record(scenes(), "killed", delay_us, flags=["--buffer-size=4K"])
    trace = run.upload(api)
    main = min(trace.threads())
    assert (trace["errors"], trace["signal"]) == (0, "SIGKILL")
    assert last(trace, main)["function"].startswith(("work", "spin"))
    assert trace.threads()[main]["instructions"] > 3000


def test_snapshots_of_a_ring_that_is_being_overwritten_decode(start_daemon, backend):
    api = start_daemon("--allow-collect").api
    request = {"command": [str(scenes()), "spin"], "backend": backend, "bufferSize": 16384}
    path = "/v1/collections/" + expect(api.post("/v1/collections", json=request), 201).json()["id"]
    kit.wait_until(lambda: any(row["iptBytes"] > 16000 for row in api.json(path)["threads"]),
                   "the ring to wrap")
    for _ in range(10):
        trace = kit.Trace(api, expect(api.post(f"{path}/snapshot"), 201).json()).refresh()
        assert trace["errors"] == 0 and trace["instructions"] > 10000
    expect(api.delete(path), 204)


def test_a_ring_that_wrapped_holds_the_end(record, api):
    whole = record(bare(), flags=["--psb-period=256"]).upload(api).addresses()
    end = record(bare(), flags=["--psb-period=256", "--buffer-size=4K"]).upload(api).addresses()
    assert len(whole) / 10 < len(end) < len(whole) and end == whole[-len(end):]


def test_signals_at_any_branch_leave_the_interrupted_flow_whole(record, api):
    def work(scene):
        trace = record(scenes(), scene).upload(api)
        assert trace["errors"] == 0
        rows, events = trace.read(fields="address,function")
        return ([row["address"] for row in rows if (row.get("function") or "").startswith("work")],
                [rows[event["before"]].get("function") for event in events
                 if event["kind"] == "suspended"])

    (calm, none), (stormy, handlers) = work("calm"), work("storm")
    assert none == [] and len(handlers) > 3 and set(handlers) == {"on_alarm"}
    assert stormy == calm


def test_a_call_to_a_handler_is_not_a_signal(record, api):
    rows, events = record(scenes(), "call_handler").upload(api).read(fields="address,kind")
    called, delivered = (index for index, row in enumerate(rows)
                         if int(row["address"], 16) == symbol("on_tick"))
    kinds = {event["before"]: event["kind"] for event in events}
    assert rows[called - 1]["kind"] == "call" and called not in kinds
    assert kinds[delivered] == "disabled"


def test_a_fault_with_a_handler_suspends_before_its_instruction(record, api):
    trace = record(scenes(), "survive").upload(api)
    rows, events = trace.read(fields="address,function")
    around = [(rows[event["before"] - 1]["function"], rows[event["before"]]["function"])
              for event in events if event["kind"] == "suspended"]
    assert around == [(name, "on_fault") for name in ("store", "divide", "call_null")]
    assert trace["errors"] == 0
    assert hex(symbol("culprit_store")) not in {row["address"] for row in rows}


def test_time_is_the_monotonic_clock(record, api):
    before = time.monotonic_ns()
    run = record("sleep", "0.2")
    after = time.monotonic_ns()
    times = [int(row["timeNs"]) for row in run.upload(api).read(fields="timeNs")[0]]
    assert times == sorted(times) and before < times[0] and times[-1] < after
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) >= 2e8
