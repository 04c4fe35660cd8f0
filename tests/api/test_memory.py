"""What `record --keep-memory` keeps, and that the command ends as it would without."""

import json
import signal

import pytest

import kit
from kit.emulated import Run, bare, build, last, symbol
from kit.memory import SECRET, Kept, gdb, keep, remains

MIB = 1 << 20


def cores(run):
    return sorted(run.folder.glob("memory/*"))


def warnings(trace):
    return [each["detail"] for each in trace["warnings"] if each["code"] == "missing-memory"]


def test_registers_are_the_programs_own(api):
    run = keep(remains(), "registers")
    trace = run.upload(api)
    kept = Kept(trace)
    assert run.result.returncode == -signal.SIGSEGV and trace["recording"]["hasMemory"]
    assert [kept.process[key] for key in ("signal", "signalCode", "faultAddress", "omittedBytes")] \
        == [signal.SIGSEGV, 1, "0x10a", 0]
    (thread,), (values,) = kept.process["threads"], kept.registers
    names = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))]
    assert [values[name] for name in names] == list(range(0x100, 0x10f))
    assert values["rip"] == symbol("faulting", remains()) == int(last(trace)["address"], 16)
    assert thread["index"] == last(trace)["index"] and values["eflags"] & 0xcd5 == 0x45
    assert values["xmm3"].to_bytes(16, "little") == b"0123456789abcdef"
    if "ymm9h" in values:
        assert values["ymm9h"].to_bytes(16, "little") == b"ghijklmnopqrstuv"
    assert (values["st0"], values["st1"], values["ftag"]) == (0, 0x3fff8 << 60, 0x1fff)
    # The first word of a thread's block points to the block.
    assert kept.read(values["fs_base"], 8) == values["fs_base"].to_bytes(8, "little")
    assert values["gs_base"] == 0


def test_known_bytes_are_told_from_unknown_ones(api):
    run = keep(remains(), "mappings")
    kept = Kept(run.upload(api))
    assert kept.variable("counter", 4) == 2
    assert kept.read(kept.variable("heap"), len(SECRET)) == SECRET
    assert kept.read(kept.variable("relocated"), 9) == b"constant\0"
    assert kept.read(kept.variable("sealed"), 6) == b"sealed"
    assert kept.read(symbol("untouched", remains()), MIB) == bytes(MIB)
    assert kept.read(kept.variable("sparse") + (MIB << 12) - 2, 8) == b"\0\0far in"
    translators = 0x64000000, 0x72000000, 0x7e000000
    for unknown in 0x1234, kept.variable("withheld"), *translators, 2**64 - 8:
        assert kept.ranges(unknown, 16) == []
    assert kept.ranges(0x400000 - 4, 8) == [{"address": "0x400000", "size": 4, "hex": "7f454c46"}]
    assert cores(run)[0].stat().st_size < 8 * MIB
    for wrong in {"address": "12", "size": 1}, {"address": "0x1"}, {"size": 1}:
        kit.problem(kept.trace.get(kept.path + "/bytes", **wrong), 400)
    kit.problem(kept.trace.get("/memory/1/core"), 404)
    kit.problem(kept.trace.get("/memory/main/core"), 400)


def test_the_file_opens_in_plain_gdb():
    program = build("remains", "-O0", "-pthread")
    core, = cores(keep(program, "among_threads"))
    assert core.stat().st_mode & 0o077 == 0
    lines = ["bt", "print counter", "print heap", "print relocated", "print untouched[99999]",
             "print $_siginfo._sifields._sigfault.si_addr", "thread apply all bt"]
    text = gdb(program, core, *(word for line in lines for word in ("-ex", line)))
    for part in ("SIGSEGV", "in among_threads", "$1 = 2", SECRET.decode(), '"constant"', "$4 = 0",
                 "0x1234", "sleeper", "signal_waiter", "spinner"):
        assert part in text, text
    assert "Unexpected size" not in text and "too small" not in text


@pytest.mark.parametrize("how", ["among_threads", "hang"])
def test_every_thread_has_registers_at_its_end(api, how):
    limit = ["--timeout=2s", "--kill-after=30s"] if how == "hang" else []
    run = keep(remains(), how, flags=("--buffer-size=64K", *limit))
    if how == "hang" and "hanging" not in run.result.stdout:
        pytest.skip("the machine is too busy")
    trace = run.upload(api)
    kept = Kept(trace)
    if how == "hang":
        assert (run.result.returncode, kept.process["signal"]) == (124, None)
        assert "ended in peace" in run.result.stdout
    assert trace["errors"] == 0 and warnings(trace) == []
    assert len(kept.registers) == len({each["fs_base"] for each in kept.registers}) == 4
    assert kept.process["threads"][0]["tid"] == kept.process["pid"]
    for thread, values in zip(kept.process["threads"], kept.registers, strict=True):
        final = last(trace, thread["tid"])
        assert final["index"] == thread["index"]
        if how == "hang" and final["text"].strip() == "syscall":
            assert values["rip"] == int(final["address"], 16) + 2
    if how == "hang":
        assert (0x5151, 0x5252) in [(each["r10"], each["r11"]) for each in kept.registers]


@pytest.mark.parametrize("how, status", [("abort", -6), ("before_an_exit", -11), ("child", 1)])
def test_the_command_ends_as_it_would(api, how, status):
    run = keep(remains(), how)
    trace = run.upload(api)
    kept = Kept(trace)
    assert run.result.returncode == status
    assert kept.process["threads"][0]["tid"] == trace["failingTid"]
    assert kept.variable("counter", 4) == (100 if how == "child" else 2)
    assert (kept.process["faultAddress"] is None) == (kept.process["signal"] == signal.SIGABRT)


def test_stacks_come_first_and_the_rest_is_named(api):
    trace = keep(remains(), "large", flags=("--memory-limit=1M",)).upload(api)
    kept = Kept(trace)
    assert kept.process["keptBytes"] == MIB and kept.process["omittedBytes"] >= 7 * MIB
    assert bytes.fromhex("8877665544332211") in kept.read(kept.registers[0]["rsp"], 128)
    assert kept.read(kept.variable("heap"), len(SECRET)) == SECRET
    assert kept.ranges(kept.variable("sparse") + 7 * MIB, 16) == []
    assert "left out; see --memory-limit" in warnings(trace)[0]


def test_the_latest_crashes_are_kept(api):
    trace = keep(remains(), "many_children").upload(api)
    assert [Kept(trace, place).variable("counter", 4) for place in (0, 15)] == [104, 119]
    assert "earlier processes (4)" in warnings(trace)[0]


def test_a_time_out_keeps_each_process(api):
    run = keep("sh", "-c", "sleep 60 & sleep 60; :", flags=("--timeout=1s",))
    trace = run.upload(api)
    assert run.result.returncode == 124
    if sum("nanosleep" in (last(trace, tid).get("function") or "") for tid in trace.threads()) < 2:
        pytest.skip("the machine is too busy")
    assert {each["pid"] for each in trace.json("/memory")["processes"]} \
        == {each["pid"] for each in trace.threads().values()}


def test_a_sanitizers_shadow_costs_nothing(tmp_path):
    run = keep("env", f"ASAN_OPTIONS=abort_on_error=1:symbolize=0:log_path={tmp_path}/log",
               build("remains", "-O0", "-fsanitize=address"), "fault")
    assert run.result.returncode == -signal.SIGABRT and "left out" not in run.result.stderr
    assert cores(run)[0].stat().st_size < 64 * MIB


def test_only_a_failure_that_was_asked_for_has_memory(api):
    for run in (keep(remains(), "expected_death"),
                keep(remains(), "child", flags=("--expect-failure",)),
                Run(remains(), "fault", backend="translator")):
        trace = run.upload(api)
        assert not cores(run) and "hasMemory" not in trace["recording"]
        assert "--keep-memory" in kit.problem(trace.get("/memory"), 404)["detail"]


@pytest.mark.parametrize("flag", ["--rerun", "--repeat=3", "--on-failure"])
def test_it_goes_with_the_options_for_tests(flag):
    run = keep(remains(), "fault", flags=(flag,))
    listed, = json.loads((run.folder / "trace.json").read_text())["tracedepot"]["memory"]
    assert run.result.returncode == -signal.SIGSEGV
    assert SECRET in (run.folder / listed["file"]).read_bytes()


@pytest.mark.parametrize("flags, reason", [
    ("--keep-memory --backend=emulator", "takes the translator"),
    ("--keep-memory --backend=intel-pt", "takes the translator"),
    ("--keep-memory --memory-limit=1K", "from 64K to 2G"),
    ("--memory-limit=1M", "needs --keep-memory")])
def test_what_cannot_be_done_is_refused_before_the_command_runs(tmp_path, flags, reason):
    result = kit.run_command("record", *flags.split(), "--", "touch", tmp_path / "ran")
    assert result.returncode == 2 and reason in result.stderr and not (tmp_path / "ran").exists()


def test_a_32_bit_program_is_recorded_without():
    run = Run(bare(32), backend="auto", flags=("--keep-memory",))
    assert "no memory will be kept" in run.result.stderr and (run.folder / "trace.json").exists()
