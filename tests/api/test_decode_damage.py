"""Loss becomes an event with a cause, and decoding resumes."""

import random

import pytest

import kit

PACKETS = "threads/100.intelpt_trace"

SPIN = """
FUNCTION _start
    nop
spin:
    jmp .
END _start
FUNCTION ring
1:  nop
    jmp 1b
END ring
FUNCTION healthy
1:  jz 1b
    jmp 1b
END healthy
.data
not_code:
    nop
    nop
    jmp healthy
"""


def causes(trace):
    errors = trace.errors()
    assert trace["errors"] == trace.threads()[100]["errors"] == len(errors)
    return [(error["before"], error["cause"]) for error in errors]


def with_bad_segment(start):
    """Two segments of 100 instructions, and between them one that begins at `start`."""
    thread = kit.record(kit.assemble(SPIN), 100, entry="healthy")
    stream = thread.stream
    stream.psb()
    stream.enable(thread.symbols.get(start, start), 64)
    stream.conditional(True)
    stream.disable(thread.symbols["healthy"])
    stream.psb()
    return thread.run(100)


@pytest.mark.parametrize("options", [{}, {"timed": True, "noise": True}], ids=["plain", "noise"])
def test_an_overflow_loses_only_what_the_processor_dropped(api, options):
    bundle = kit.small_bundle(3000, overflows=[500, 510, 2000], **options)
    trace = api.upload(bundle)
    assert trace.addresses() == bundle.thread.addresses
    assert causes(trace) == [(gap, "overflow") for gap in bundle.thread.gaps]


@pytest.mark.parametrize("start", [0x7f0000001000, "not_code"], ids=["unmapped", "not-executable"])
def test_only_executable_segments_are_code(api, start):
    thread = with_bad_segment(start)
    trace = api.upload(kit.per_thread_bundle(thread))
    assert trace.addresses() == thread.addresses
    assert causes(trace) == [(100, "unmapped-code")]
    assert hex(thread.symbols.get(start, start)) in trace.errors()[0]["detail"]
    assert "decode-errors" in trace.warnings()


@pytest.mark.parametrize("start", ["spin", "ring"])
def test_a_loop_with_no_way_out_ends_in_an_error(api, start):
    thread = with_bad_segment(start)
    trace = api.upload(kit.per_thread_bundle(thread))
    decoded = trace.addresses()
    assert decoded[:100] + decoded[-100:] == thread.addresses
    assert causes(trace) == [(len(decoded) - 100, "endless-loop")]


def test_a_trace_may_end_in_a_loop_with_no_way_out(api):
    thread = kit.Thread(kit.assemble(SPIN))
    thread.stream.enable(thread.symbols["_start"], 64)
    decoded = api.upload(kit.per_thread_bundle(thread)).addresses()
    assert set(decoded) <= {thread.symbols["_start"], thread.symbols["spin"]}


def test_damaged_packets_cost_no_more_than_their_segment(api):
    thread = kit.record(kit.demo(), 500)
    for _ in range(2):
        thread.stream.psb()
        thread.run(500)
    bundle = kit.per_thread_bundle(thread)
    packets = bytearray(bundle.files[PACKETS])
    middle = sum(thread.stream.psb_offsets[1:]) // 2
    packets[middle:middle + 20] = b"\x02\xff" * 10
    bundle.files[PACKETS] = bytes(packets)
    trace = api.upload(bundle)
    decoded = trace.addresses()
    assert (decoded[:550], decoded[-500:]) == (thread.addresses[:550], thread.addresses[-500:])
    assert [before for before, _ in causes(trace)][-1] == len(decoded) - 500
    assert "bytes" in trace.errors()[-1]["detail"]
    assert "decode-errors" in trace.warnings()


@pytest.mark.parametrize("length", [1, 2, 8, 9, 15, 16])
def test_a_trace_may_end_inside_a_psb(api, bundle, length):
    # Ending on a page boundary turns a read past the end into a crash.
    bundle.files[PACKETS] = (bundle.files[PACKETS] + kit.PSB[:length]).rjust(8192, b"\0")
    assert api.upload(bundle).addresses() == bundle.thread.addresses


def test_a_trace_cut_anywhere_gives_the_start_of_what_ran(api):
    bundle = kit.small_bundle(600, psb_period=100, timed=True)
    process, packets = bundle.description["processes"][0], bundle.files[PACKETS]
    process["threads"] = [{"tid": size, "iptTrace": f"cut{size}"} for size in range(1, 200)]
    bundle.files.update({f"cut{size}": packets[:size] for size in range(1, 200)})
    trace = api.upload(bundle)
    for size in range(1, 200):
        decoded = trace.addresses(size)
        assert decoded == bundle.thread.addresses[:len(decoded)], f"cut at {size}"
    assert len(decoded) > 100


def damaged(packets, chance):
    out = bytearray(packets)
    for _ in range(chance.randrange(1, 8)):
        at, size = chance.randrange(len(out)), chance.randrange(1, 24)
        out[at:at + chance.choice([0, 1, size])] = chance.choice([
            b"", chance.randbytes(1), chance.randbytes(size), kit.PSB[:size], packets[-size:]])
    return bytes(out)


def assert_consistent(trace):
    for tid, thread in trace.threads().items():
        rows, events = trace.read(tid, fields="index,tsc")
        assert [row["index"] for row in rows] == list(range(thread["instructions"]))
        assert sum(event["kind"] == "error" for event in events) == thread["errors"]
        times = [int(row["tsc"]) for row in rows if row["tsc"]]
        assert times == sorted(times), f"thread {tid}"


@pytest.mark.parametrize("seed", range(3))
def test_random_damage_to_threads_is_survived(api, seed):
    chance = random.Random(seed)
    bundle = kit.small_bundle(800, seed=seed, timed=True, noise=bool(seed), interrupts=0.01)
    threads = bundle.description["processes"][0]["threads"]
    for tid in range(101, 160):
        threads.append({"tid": tid, "iptTrace": f"damaged{tid}"})
        bundle.files[f"damaged{tid}"] = damaged(bundle.files[PACKETS], chance)
    trace = api.upload(bundle)
    assert_consistent(trace)
    assert trace.addresses(100) == bundle.thread.addresses


@pytest.mark.parametrize("seed", range(5))
def test_random_damage_to_cpus_is_survived(api, seed):
    chance, machine = random.Random(seed), kit.Machine(psb_period=200)
    threads = [kit.Thread(kit.demo(), tid=tid, seed=tid) for tid in (100, 101)]
    for _ in range(60):
        machine.run(chance.choice(threads), chance.randrange(6), chance.randrange(1, 150))
    bundle = machine.bundle(*threads)
    for cpu in bundle.description["cpus"]:
        bundle.files[cpu["iptTrace"]] = damaged(bundle.files[cpu["iptTrace"]], chance)
    trace = api.upload(bundle)
    assert trace["instructions"] > 0
    assert_consistent(trace)
