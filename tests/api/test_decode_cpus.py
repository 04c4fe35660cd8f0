"""Per-CPU traces: context switches give each instruction to its thread."""

import random

import pytest

import kit


def assert_attributed(trace, machine, *threads):
    for thread in threads:
        rows, _ = trace.read(thread.tid, fields="address,cpu,tsc")
        assert [int(row["address"], 16) for row in rows] == thread.addresses
        assert [row["cpu"] for row in rows] == machine.cpus[thread.tid]
        times = [int(row["tsc"]) for row in rows]
        assert times == sorted(times)


def three_threads(**options):
    return [kit.Thread(kit.demo(), tid=tid, seed=tid, **options) for tid in (100, 101, 102)]


@pytest.mark.parametrize("psb_at_switch, packets", [
    pytest.param(True, {}, id="a-psb-at-each-switch"),
    pytest.param(False, {"psb_period": 300}, id="switches-inside-segments"),
    pytest.param(False, {"psb_period": 10**6}, id="one-segment-for-each-cpu"),
    pytest.param(False, {"psb_period": 300, "noise": True, "long_tnt": True}, id="timing-noise"),
])
def test_threads_that_move_between_cpus_lose_nothing(api, psb_at_switch, packets):
    machine, threads = kit.Machine(**packets), three_threads(interrupts=0.005)
    chance = random.Random(1)
    for _ in range(90):
        machine.run(chance.choice(threads), chance.choice([0, 2, 7]), chance.randrange(1, 200),
                    psb=psb_at_switch)
    trace = api.upload(machine.bundle(*threads))
    assert (trace["mode"], trace["errors"], trace["warnings"]) == ("per-cpu", 0, [])
    assert_attributed(trace, machine, *threads)


def test_threads_found_only_in_the_switches_are_added(api):
    machine, threads = kit.Machine(), three_threads()
    for thread in threads * 3:
        machine.run(thread, 0, 100)
    trace = api.upload(machine.bundle(threads[0]))
    assert {tid: row["pid"] for tid, row in trace.threads().items()} == {
        100: 100, 101: 100, 102: 100}
    assert_attributed(trace, machine, *threads)


def test_a_listed_thread_that_never_ran_is_listed(api):
    machine, threads = kit.Machine(), three_threads()
    machine.run(threads[0], 0, 100)
    trace = api.upload(machine.bundle(*threads))
    assert [row["instructions"] for row in trace.threads().values()] == [100, 0, 0]


def test_the_code_changes_with_the_process_inside_a_segment(api):
    machine = kit.Machine(psb_period=10**6)
    threads = [kit.Thread(kit.demo(), pid=10), kit.Thread(kit.demo("demo32", bits=32), pid=20),
               kit.Thread(kit.assemble(kit.samples.KERNEL), pid=30)]
    for thread in threads * 5:
        machine.run(thread, 1, 77)
    trace = api.upload(machine.bundle(*threads))
    assert trace["errors"] == 0
    assert_attributed(trace, machine, *threads)


def test_an_unlisted_process_in_the_same_segment_costs_nothing(api):
    machine = kit.Machine(psb_period=10**6, compress_returns=False)
    ours = kit.Thread(kit.demo())
    stranger = kit.Thread([kit.library_user(), kit.library()], pid=999)
    for thread in [stranger, ours] * 5:
        machine.run(thread, 0, 150)
    trace = api.upload(machine.bundle(ours))
    assert list(trace.threads()) == [100]
    assert trace["unattributedBytes"] > 0 and "unattributed-trace" in trace.warnings()
    assert_attributed(trace, machine, ours)


def test_turns_that_began_or_ended_outside_the_records_are_attributed(api):
    machine, threads = kit.Machine(), three_threads()
    for thread in threads:
        machine.run(thread, 0, 100)
    record_bytes = kit.machine.SWITCH.size
    machine.switches[0] = machine.switches[0][record_bytes:-record_bytes]
    assert_attributed(api.upload(machine.bundle(*threads)), machine, *threads)


def test_lost_switch_records_are_an_error_and_decoding_resumes(api):
    machine, thread = kit.Machine(), kit.Thread(kit.demo())
    machine.run(thread, 0, 300)
    machine.run_with_records_lost(thread, 0, 300)
    # Without a PSB, returns to the calls of the lost turn could not be followed.
    machine.run(thread, 0, 300, psb=True)
    trace = api.upload(machine.bundle(thread))
    decoded, errors = trace.addresses(), trace.errors()
    assert (decoded[:300], decoded[-300:]) == (thread.addresses[:300], thread.addresses[-300:])
    assert errors and all("lost" in error["detail"] for error in errors)
    assert trace["errors"] == len(errors)


def test_a_wrong_clock_conversion_is_not_silent(api):
    machine, thread = kit.Machine(), kit.Thread(kit.demo())
    machine.run(thread, 0, 300)
    bundle = machine.bundle(thread)
    bundle.description["tscPerfZeroConversion"]["timeZero"] = 0
    trace = api.upload(bundle)
    assert trace["instructions"] == 0
    assert trace["warnings"]


@pytest.mark.parametrize("start", [3 << 56, (1 << 56) - 20_000], ids=["past", "passing"])
def test_a_tsc_may_have_more_bits_than_its_packets(api, start):
    machine, threads = kit.Machine(psb_period=300), three_threads()
    machine.clock.tsc = start
    for thread in threads * 5:
        machine.run(thread, thread.tid % 2, 100)
    trace = api.upload(machine.bundle(*threads))
    assert trace["warnings"] == []
    assert_attributed(trace, machine, *threads)
    assert start < int(trace.read(102, fields="tsc")[0][-1]["tsc"]) <= machine.clock.tsc


def swapped(*turns, machine=None):
    """Threads that Linux swaps with PT left running, so that only the first turn has a TSC."""
    machine = machine or kit.Machine(psb_period=10**6)
    for thread, count in turns:
        machine.run(thread, 0, count)
        machine.streams[0].timed = False
    return machine


def test_without_a_tsc_a_run_that_begins_elsewhere_is_the_next_threads(api):
    first, second, _ = three_threads()
    machine = kit.Machine(psb_period=10**6)
    machine.run(second, 1, 1)
    swapped((first, 700), (second, 900), machine=machine)
    trace = api.upload(machine.bundle(first, second))
    assert trace["warnings"] == []
    assert_attributed(trace, machine, first, second)


class TickingStream(kit.Stream):
    """Has a TSC only at its start, and then an MTC at every 8 ticks of the crystal."""

    TICKS_PER_CRYSTAL, last_mtc = 25, None

    def _write_status(self):
        if self.last_mtc is None:
            crystal, rest = divmod(self.clock.tsc, self.TICKS_PER_CRYSTAL)
            self.write("tsc", self.clock.tsc)
            self.write("tma", crystal & 0xffff, rest)
            self.last_mtc = crystal >> 3
        while self.last_mtc < self.clock.tsc // self.TICKS_PER_CRYSTAL >> 3:
            self.last_mtc += 1
            self.write("mtc", self.last_mtc & 0xff)


def test_an_mtc_period_of_3_tells_threads_apart_that_stop_at_one_address(api):
    program = kit.assemble("1: syscall\nFUNCTION _start\njmp 1b\nEND _start\n")
    threads, machine = [kit.Thread(program, tid=tid) for tid in (100, 101)], kit.Machine()
    machine.streams[0] = TickingStream(psb_period=10**6, clock=machine.clock)
    for thread in threads * 10:
        machine.run(thread, 0, 4)
    bundle = machine.bundle(*threads)
    bundle.description["tracedepot"] = {"clock": {
        "mtcPeriod": 3, "ctcRatioNumerator": 25, "ctcRatioDenominator": 1}}
    trace = api.upload(bundle)
    assert trace["warnings"] == []
    assert_attributed(trace, machine, *threads)


def test_a_switch_that_neither_time_nor_address_shows_is_a_warning(api):
    # The first is stopped where the second begins.
    first = kit.Thread(kit.assemble("1: syscall\nFUNCTION _start\njmp 1b\nEND _start\n"), tid=100)
    second = kit.Thread(first.programs[0], tid=101)
    trace = api.upload(swapped((first, 4), (second, 4)).bundle(first, second))
    assert list(trace.warnings()) == ["uncertain-threads"]
    assert trace["instructions"] == 8


SIGNALLED = """
FUNCTION _start
    nop
first: nop
    nop
second: nop
    nop
    hlt
END _start
FUNCTION handler
    nop
    mov $15, %eax
    syscall
END handler
"""


def signalled(api, script):
    """A word is a run of two instructions from that label, or a `|` for the switch from thread 100
    to 101. Only the first run has a TSC, and a `tsc` writes another."""
    program, machine = kit.assemble(SIGNALLED), kit.Machine(psb_period=10**6)
    threads = [kit.Thread(program, tid=tid) for tid in (100, 101)]
    stream = machine.streams[0]
    for thread, words in zip(threads, script.split("|")):
        with machine.turn(thread, 0):
            for word in words.split():
                if word == "tsc":
                    stream.write("tsc", machine.clock.tsc + 1)
                    continue
                stream.timed, start = not stream.psb_offsets, thread.symbols[word]
                stream.enable(start, 64)
                stream.disable(None if word == "handler" else start + 2)
                thread.addresses += [start, start + 1, *[start + 6] * (word == "handler")]
    trace = api.upload(machine.bundle(*threads))
    return trace, all(trace.addresses(each.tid) == each.addresses for each in threads)


@pytest.mark.parametrize("script", ["first handler |", "first handler | first",
                                    "first handler second | first", "first | second handler"])
def test_a_signal_near_a_switch_is_placed_rightly_or_is_a_warning(api, script):
    trace, is_right = signalled(api, script)
    assert is_right or list(trace.warnings()) == ["uncertain-threads"]


def test_a_return_from_a_handler_is_not_taken_for_a_switch(api):
    trace, is_right = signalled(api, "first handler tsc second | first")
    assert is_right and trace["warnings"] == []
