"""perf.data as an upload. Linux's perf is the oracle, beside what the kit knows to have run."""

import gzip
import random
import re
import struct
import subprocess
import types

import pytest

import kit
from kit import perf as kit_perf
from kit.machine import SWITCH
from kit.perf import COMPRESSED, COMPRESSED2, PerfData, of_thread

IDLE_TID = 10_000_000


def assert_decoded(api, body, *threads):
    """Also after a download and another upload. Returns the first trace."""
    trace = api.upload(body)
    again = api.upload(trace.download())
    for each in trace, again:
        assert (each["errors"], each["warnings"]) == (0, [])
        for thread in threads:
            assert each.addresses(thread.tid) == thread.addresses
    assert again.threads() == trace.threads()
    assert again.download().description == trace.download().description
    return trace


def assert_perf_agrees(perf, *threads):
    assert perf.decoded_by_perf() == {thread.tid: thread.addresses for thread in threads}


def refusal(api, body, **options):
    return kit.problem(api.post("/v1/traces", body, **options), 422)["detail"]


def busy_machine(**options):
    machine, chance = kit.Machine(psb_period=300), random.Random(3)
    threads = [kit.Thread(kit.demo(), tid=tid, seed=tid) for tid in (100, 101, 102)]
    perf = PerfData(machine.clock, per_cpu=True, **options)
    perf.start(threads[0])
    for thread in threads[1:]:
        perf.fork(threads[0], thread)
    perf.name(threads[2], "worker")
    for _ in range(60):
        machine.run(chance.choice(threads), chance.choice([0, 2, 7]), chance.randrange(1, 200))
    return machine, perf, threads


@pytest.mark.parametrize("send", [
    pytest.param(lambda perf: {"body": perf.tar()}, id="file"),
    pytest.param(lambda perf: {"body": perf.tar(perf.pipe())}, id="pipe"),
    pytest.param(lambda perf: {"body": perf.tar(perf.file(COMPRESSED))}, id="zstd-records"),
    pytest.param(lambda perf: {"body": perf.tar(perf.pipe(COMPRESSED2))}, id="aligned-zstd"),
    pytest.param(lambda perf: {"body": kit.zip_archive({
        "perf.data/data": perf.file(), "perf.data.old/data": b"PERFILE2", **perf.binaries})},
        id="folder-beside-an-old-one"),
    pytest.param(lambda perf: {"files": {
        "a": ("perf.data.gz", gzip.compress(perf.file())),
        "b": ("symfs.tar", kit.tar(perf.binaries))}}, id="form"),
])
def test_every_wrapping_gives_the_same_trace(api, send, request):
    thread = kit.record(kit.demo(mark=request.node.name), psb_period=256)
    trace = api.upload(**send(of_thread(thread)))
    assert (trace["mode"], trace["warnings"]) == ("per-thread", [])
    assert trace.addresses() == thread.addresses
    assert trace.threads()[100]["name"] == "demo"
    assert trace.download().description["cpuInfo"] == kit.bundle.CPU_INFO


def test_threads_with_buffers_of_their_own(api):
    threads = [kit.record([kit.library_user(), kit.library()], tid=tid, seed=tid, psb_period=256)
               for tid in (100, 101)]
    perf = of_thread(threads[0])
    perf.fork(*threads)
    perf.packets(threads[1].stream.data(), 101)
    assert_perf_agrees(perf, *threads)
    assert_decoded(api, perf.tar(), *threads)


@pytest.mark.parametrize("inline_id", [False, True], ids=["header", "mmap2"])
def test_a_bare_file_finds_its_binaries_by_build_id(api, inline_id):
    bundle = kit.small_bundle(mark=f"perf {inline_id}")
    perf = PerfData(timed=False)
    perf.start(bundle.thread, inline_id=inline_id)
    perf.packets(bundle.thread.stream.data(), 100)
    assert "/opt/app/demo" in api.upload(perf.file()).warnings()["missing-module"]
    api.upload(bundle)
    assert_decoded(api, gzip.compress(perf.pipe()), bundle.thread)


@pytest.mark.parametrize("options", [{}, {"beside": True}, {"whole_system": True}], ids=str)
def test_switches_give_each_instruction_to_its_thread(api, options):
    machine, perf, threads = busy_machine(**options)
    perf.add_machine(machine, 100)  # its chunks end within packets, and are padded there
    trace = assert_decoded(api, perf.tar(), *threads)
    assert trace["mode"] == "per-cpu"
    assert {tid: row["name"] for tid, row in trace.threads().items()} == {
        100: "demo", 101: "demo", 102: "worker"}


def test_perf_agrees_on_threads_that_move(api):
    machine, perf, threads = busy_machine()
    perf.add_machine(machine, 100, chunk_bytes=10**6)
    assert_perf_agrees(perf, *threads)
    assert_decoded(api, perf.tar(), *threads)


def test_an_exec_and_a_dlclose_put_other_code_at_an_address(api):
    machine = kit.Machine(psb_period=300)
    perf = PerfData(machine.clock, per_cpu=True)
    plugins = [kit.demo("one.so", link="shared", flags=("-Wl,-Bsymbolic",)),
               kit.assemble(kit.samples.KERNEL, "two.so", link="shared", flags=("-Wl,-Bsymbolic",))]
    stages = [kit.Thread(program)
              for program in (kit.demo(), kit.assemble(kit.samples.KERNEL, "next"), *plugins)]
    child = kit.Thread(kit.demo(), pid=200)
    for number, stage in enumerate(stages):
        earlier, perf.records = perf.records, []
        machine.clock.tsc += 1000
        if number < 2:
            perf.start(stage)
        else:
            perf.map(stage, stage.programs[0])
        if number == 0:
            perf.fork(stage, child)
        perf.records += earlier  # out of order, as when they come from several CPUs
        for cpu in 1, 0:
            machine.run(stage, cpu, 300)
            machine.run(child, 1 - cpu, 100)
    perf.add_machine(machine, 100, chunk_bytes=10**6)
    parent = types.SimpleNamespace(tid=100, addresses=sum((each.addresses for each in stages), []))
    assert_perf_agrees(perf, parent, child)
    trace = assert_decoded(api, perf.tar(), parent, child)
    modules = [row["module"] for row in trace.read(100, fields="module")[0]]
    assert modules == [each.module for stage in stages for each in stage.instructions]
    assert [row["name"] for row in trace.threads().values()] == ["next", "demo"]


def test_code_that_was_replaced_at_an_unknown_time_is_warned_of(api):
    thread = kit.record(kit.demo())
    perf = PerfData(timed=False)
    perf.map(thread, kit.assemble(kit.samples.KERNEL, "unloaded"))
    perf.map(thread, kit.demo())
    perf.packets(thread.stream.data(), 100)
    trace = api.upload(perf.tar())
    assert "/opt/app/unloaded" in trace.warnings()["untimed-mapping"]
    assert trace.addresses() == thread.addresses


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_snapshots_count_once(api, seed):
    thread, chance = kit.record(kit.demo(), 9000, psb_period=128, timed=True), random.Random(seed)
    data, perf, end = thread.stream.data(), PerfData(snapshot=True), 0
    perf.start(thread)
    while end < len(data):
        end = min(end + chance.choice([0, chance.randrange(600)]) if end else 500, len(data))
        perf.packets(data[max(end - 1000, 0):end], 100, position=end % 1000 * (end > 1000))
    assert_decoded(api, perf.tar(), thread)


def two_parts():
    """A thread, its packets before and after a hole, and its instructions outside the hole."""
    thread = kit.record(kit.demo(), 500)
    first = thread.stream.data()
    thread.run(500)
    thread.stream = kit.Stream()
    thread.run(500)
    return thread, first, thread.stream.data(), thread.addresses[:500] + thread.addresses[1000:]


@pytest.mark.parametrize("how", ["truncated", "within-a-chunk", "chunk-missing", "snapshots"])
def test_lost_data_is_a_reported_gap(api, how):
    thread, first, second, kept = two_parts()
    perf = PerfData(timed=False, snapshot=how == "snapshots")
    perf.start(thread)
    if how == "within-a-chunk":
        perf.add(kit_perf.AUX, struct.pack("<QQQ", 0, len(first), 1), 100, 100)
        perf.packets(first + second, 100)
    else:
        perf.packets(first, 100, truncated=how == "truncated")
        perf.packets(second, 100, position=4096 if how == "chunk-missing" else None)
    trace = api.upload(perf.tar())
    for each in trace, api.upload(trace.download()):
        assert each.addresses() == kept
        assert [(gap["cause"], gap["before"]) for gap in each.errors()] == [("lost-data", 500)]


def test_the_reference_gives_the_upper_bits_of_the_time(api):
    machine, perf, threads = busy_machine()
    perf.tsc_top = 5 << 56
    perf.time_zero = (kit.Clock.ZERO - (perf.tsc_top * kit.Clock.MULT >> kit.Clock.SHIFT)) % 2**64
    perf.add_machine(machine, 100)
    trace = assert_decoded(api, perf.tar(), *threads)
    row = trace.page(100, fields="timeNs")["instructions"][0]
    assert int(row["timeNs"]) == kit.Clock.nanoseconds(threads[0].times[0])


STEPS = """
FUNCTION _start
1:  call *%rax  # to step
    jmp 1b
END _start
FUNCTION step
    ret
END step
"""


@pytest.mark.parametrize("through_missing_code", [False, True])
def test_mtc_and_cyc_packets_give_fine_times(api, through_missing_code):
    program = kit.assemble(STEPS)
    thread = kit.Thread(program, stream=kit.Stream(timed=True))
    perf, stream, start = PerfData(mtc_period=3), thread.stream, thread.stream.clock.tsc
    perf.start(thread)
    stream.psb()
    stream.write("tsc", start)
    stream.write("tma", 0, 0)
    stream.write("cbr", 24)
    stream.timed = False
    if through_missing_code:
        stream.enable(0x1000, 64)
        stream.indirect(program.symbols["_start"])
    else:
        stream.enable(program.symbols["_start"], 64)
    for tick in range(1, 9):
        stream.write("cyc", 400 if tick == 1 else 300)
        stream.write("mtc", tick)  # every 8 crystal ticks, of 50 TSC ticks each
        stream.indirect(program.symbols["step"])
        stream.write("cyc", 100)
        stream.indirect(program.symbols["_start"] + 2)
    stream.disable(program.symbols["_start"])
    perf.packets(stream.data(), 100)
    rows, _ = api.upload(perf.tar()).read(fields="tsc,timeNs")
    assert all(int(row["timeNs"]) == kit.Clock.nanoseconds(int(row["tsc"])) for row in rows)
    times = {int(row["tsc"]) - start for row in rows}
    assert times >= {400 * tick + cycles for tick in range(4, 8) for cycles in (0, 100)}


def test_ptwrite_and_power_packets_are_events(api):
    program = kit.assemble("FUNCTION _start\nptwrite %rax\nnop\nhlt\nEND _start\n")
    thread = kit.Thread(program)
    stream = thread.stream
    stream.enable(program.symbols["_start"], 64)
    stream.write("ptw", 0xfeed, 1)
    stream.disable(program.symbols["_start"] + 6)
    stream.write("pwre", 1)
    stream.write("pwrx", 0x10101)
    thread.stream.enable(program.symbols["_start"] + 5, 64)
    stream.disable(program.symbols["_start"] + 6)
    _, events = api.upload(of_thread(thread).tar()).read()
    assert [event["kind"] for event in events if event["kind"] != "suspended"] == [
        "ptwrite", "power", "power"]
    assert "feed" in events[0]["detail"]


SYSTEM_CALLER = "FUNCTION _start\n{}1: syscall\njmp 1b\nEND _start\n"
ENTRY = """
FUNCTION _text
FUNCTION _start
    jmp *%rax
END _start
FUNCTION leave
    nop
    sysretq
END leave
"""


@pytest.mark.parametrize("has_kernel", [True, False], ids=["with-vmlinux", "without"])
@pytest.mark.parametrize("change", ["switch", "exec"])
def test_tasks_and_programs_change_while_the_kernel_is_traced(api, has_kernel, change):
    kernel = kit.assemble(ENTRY + f".data\n.long {has_kernel:d}\n", "vmlinux", link="kernel")
    programs = [kit.assemble(SYSTEM_CALLER.format("nop\n" * count), f"p{count}")
                for count in (1, 3)]
    tids = (100, 200) if change == "switch" else (100, 100)
    threads = [kit.Thread(program, pid=tid) for program, tid in zip(programs, tids)]
    stream = kit.Stream(timed=True)
    perf = PerfData(stream.clock, whole_system=True, kernel=True)
    perf.map_kernel(kernel)
    perf.start(kit.Thread(kit.demo(mark="asleep"), pid=300))
    del perf.binaries["opt/app/demo"]
    if not has_kernel:
        del perf.binaries["vmlinux"]
    perf.switch(0, 0, 3, out=True)
    perf.switch(100, 100, 3, out=False)
    perf.start(threads[0])
    stream.clock.tsc += 1000
    stream.enable(programs[0].symbols["_start"], 64)
    stream.indirect(kernel.symbols["_start"])
    stream.indirect(kernel.symbols["_start"])
    stream.indirect(kernel.symbols["_start"])
    stream.clock.tsc += 1000
    if change == "switch":
        perf.switch(100, 100, 3, out=True)
        perf.switch(200, 200, 3, out=False, tsc=stream.clock.tsc + 100)
    perf.start(threads[1])
    stream.clock.tsc += 1000
    stream.write("tsc", stream.clock.tsc)
    stream.indirect(kernel.symbols["leave"])
    stream.indirect(programs[1].symbols["_start"])
    stream.disable()
    perf.packets(stream.data(), 100, 3)

    first = api.upload(perf.tar())
    for trace in first, api.upload(first.download()):
        assert trace.threads()[IDLE_TID + 3]["name"] == "swapper/3"
        assert "demo" not in str(trace["warnings"])
        ran = [(tid, row["module"]) for tid in sorted(set(tids))
               for row in trace.read(tid, fields="module")[0]]
        assert [each for each in ran if each[1][0] == "p"] == (
            [(tids[0], "p1")] * 2 + [(tids[1], "p3")] * 4)
        assert (len(ran), trace["errors"] > 0) == ((11, False) if has_kernel else (6, True))


def test_a_file_without_intel_pt_is_refused_with_the_command_to_use(api):
    perf = of_thread(kit.record(kit.demo()))
    other_kind = perf.file().replace(perf._settings()[:12], perf._settings()[:8] + b"\3\0\0\0")
    perf.records.pop()
    no_data = perf.file()
    perf._settings = bytes
    for body in other_kind, no_data, perf.file(), perf.pipe(), perf.tar():
        detail = refusal(api, body)
        assert "no Intel PT" in detail and "perf record -e intel_pt//" in detail


def test_cpus_without_timestamps_are_refused(api):
    machine, perf, _ = busy_machine(timed=False)
    perf.add_machine(machine, 100)
    assert "--per-thread" in refusal(api, perf.file())


def test_one_of_several_recordings_must_be_picked(api):
    threads = [kit.record(kit.demo(), seed=seed) for seed in (1, 2)]
    files = {f"{name}/perf.data": of_thread(thread).file() for name, thread in zip("ab", threads)}
    body = kit.tar({**files, **of_thread(threads[0]).binaries})
    assert '"description"' in refusal(api, body)
    assert api.upload(body, description="b/perf.data").addresses() == threads[1].addresses


def test_a_file_cut_anywhere_is_refused(api):
    machine, perf, _ = busy_machine()
    perf.add_machine(machine, 100)
    chance = random.Random(7)
    for data in perf.file(), perf.file(COMPRESSED), perf.pipe():
        # A pipe has no length, so a cut between two records cannot be seen.
        sizes = [8, 12, len(data) - 1, *(chance.randrange(8, len(data) - 1) | 1 for _ in range(25))]
        for size in sizes:
            detail = refusal(api, data[:size])
            assert "cut short" in detail and "perf record -e intel_pt//" in detail, size
    unfinished = perf.file()[:48] + bytes(8) + perf.file()[56:]
    assert "let perf finish" in refusal(api, unfinished)


@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14"])
def test_real_recordings_match_perf_report(api, corpus, name):
    path = corpus / "public" / name
    source = {"input": path.read_bytes()} if "piped" in name else {}
    dump = subprocess.run(["perf", "report", "-D", "-f", "-i", "-" if source else path], **source,
                          capture_output=True, timeout=60).stdout.decode(errors="replace")
    trace = api.upload(path.read_bytes())
    bundle = trace.download()
    assert (trace["name"], trace["cpuInfo"]["model"]) == ("echo", 78)

    names = re.findall(r"PERF_RECORD_COMM[ exc]*: (\S+):\d+/(\d+)", dump)
    assert {tid: row["name"] for tid, row in trace.threads().items()} == {
        int(tid): name for name, tid in names}

    table, (process,) = bundle.description["tracedepot"], bundle.description["processes"]
    paths = [module["systemPath"] for module in table["modules"]]
    ours = [(paths[each["module"]], int(each["address"], 0), int(each.get("length", "0"), 0))
            for each in table["kernelMappings"] + process["tracedepot"]["mappings"]]
    theirs = re.findall(r"PERF_RECORD_MMAP2? \S+ \[(\w+)\((\w+)\).*\]: \S+ (\S+)", dump)
    theirs = [(path.removesuffix("_text"), int(address, 0), int(length, 0))
              for address, length, path in theirs]
    assert len(ours) == len(theirs) > 60
    for mine, other in zip(sorted(ours), sorted(theirs)):
        assert mine == other or mine == (*other[:2], 0)  # the kernel's files are placed whole

    switches = re.findall(r"^(\d+) (\d+) .*PERF_RECORD_SWITCH_CPU_WIDE (\w+)", dump, re.M)
    for cpu in bundle.description["cpus"]:
        kept = list(SWITCH.iter_unpack(bundle.files[cpu["contextSwitchTrace"]]))
        listed = [(way, int(time)) for id, time, way in switches if int(id) == cpu["id"]]
        assert ["OUT" if each[1] else "IN" for each in kept] == [way for way, _ in listed]
        assert all(0 <= each[-1] - time < 10_000  # a traced task leaves when its trace stops
                   for each, (way, time) in zip(kept, listed) if way == "OUT")
    assert len(bundle.description["cpus"]) == len(set(re.findall(r"idx: (\d+)", dump)))
    assert "unattributed-trace" not in trace.warnings()
