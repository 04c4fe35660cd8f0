"""Per-thread and kernel traces decode to exactly what ran."""

import pytest

import kit

PACKET_MIXES = {
    "plain": {},
    "no-return-compression": {"compress_returns": False},
    "long-tnt": {"long_tnt": True},
    "a-psb-every-few-instructions": {"psb_period": 48},
    "timing-noise": {"timed": True, "noise": True},
    "interrupts": {"interrupts": 0.05},
    "everything": {"timed": True, "noise": True, "long_tnt": True, "interrupts": 0.02},
}

EVERY_KIND = """
FUNCTION _start
    mov $1, %eax
    call helper
    jz 1f
1:  jmp 2f
2:  syscall
    ptwrite %eax
    ljmp *(%rax)                # to last
END _start
FUNCTION helper
    ret
END helper
FUNCTION last
    call far_helper
    hlt
END last
FUNCTION far_helper
    lretq
END far_helper
"""

RECURSION = """
FUNCTION _start
    call descend
    hlt
END _start
FUNCTION descend
    jz 1f
    call descend
1:  ret
END descend
"""

INLINING = """static inline __attribute__((always_inline)) void bump(volatile int *counter)
{
    ++*counter;
}

volatile int counter;

void _start(void)
{
    bump(&counter);
    __asm__("hlt");
}
"""


def assert_exact(trace, *threads):
    for thread in threads:
        assert trace.addresses(thread.tid) == thread.addresses
    assert trace["instructions"] == sum(len(thread.addresses) for thread in threads)
    assert (trace["errors"], trace["warnings"]) == (0, [])


def upload(api, *threads):
    return api.upload(kit.per_thread_bundle(*threads))


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("mix", PACKET_MIXES)
def test_every_packet_mix_decodes_to_what_ran(api, mix, bits):
    thread = kit.record(kit.demo(bits=bits), 4000, **{"psb_period": 256, **PACKET_MIXES[mix]})
    trace = upload(api, thread)
    assert trace["mode"] == "per-thread"
    assert_exact(trace, thread)


@pytest.mark.parametrize("programs", [
    pytest.param(kit.demo, id="static"),
    pytest.param(lambda: kit.demo(link="pie"), id="pie"),
    pytest.param(lambda: kit.demo(bits=32, link="pie"), id="32-bit-pie"),
    pytest.param(lambda: [kit.library_user(), kit.library()], id="shared-library"),
])
def test_each_instruction_is_described(api, programs):
    thread = kit.record(programs(), 1000)
    rows, _ = upload(api, thread).read()
    assert len(rows) == 1000
    for index, (row, ran) in enumerate(zip(rows, thread.instructions)):
        assert ran.mnemonic.rstrip("lq") in row.pop("text")
        expected = {
            "index": index, "address": hex(ran.address), "module": ran.module,
            "function": ran.function.replace("_ZN4shop4Cart3addEi", "shop::Cart::add"),
            "offset": ran.offset, "file": ran.line and f"/src/{ran.module}.s", "line": ran.line,
            "kind": ran.kind, "tsc": None, "timeNs": None, "cpu": None}
        assert {name: row[name] for name in expected} == expected


def test_every_kind_of_instruction_is_named(api):
    rows, _ = upload(api, kit.record(kit.assemble(EVERY_KIND))).read()
    assert [row["kind"] for row in rows] == [
        "other", "call", "return", "conditional-jump", "jump", "far-call", "ptwrite", "far-jump",
        "call", "far-return"]


def test_disassembly_follows_the_width_of_the_code(api):
    source = "FUNCTION _start\n.byte 0x50\nhlt\nEND _start\n"
    for bits, register in (64, "rax"), (32, "eax"):
        (row,), _ = upload(api, kit.record(kit.assemble(source, bits=bits))).read()
        assert "push" in row["text"] and register in row["text"]


def test_inlined_code_has_its_own_line_and_its_hosts_name(api):
    program = kit.assemble(INLINING, "inlining", language="c", flags=("-O2",))
    rows, _ = upload(api, kit.record(program)).read()
    assert {(row["function"], row["file"], row["line"]) for row in rows} == {
        ("_start", "/src/inlining.c", 3)}


def test_code_without_line_information_still_has_its_function(api):
    thread = kit.record(kit.demo(mark="no lines", flags=("-Wl,--strip-debug",)), 2)
    rows, _ = upload(api, thread).read()
    assert [(row["function"], row["file"], row["line"]) for row in rows] == [
        ("_start", None, None)] * 2


def test_recursion_deeper_than_the_processors_return_stack(api):
    thread = kit.record(kit.assemble(RECURSION), script=[False] * 200 + [True])
    assert_exact(upload(api, thread), thread)


def test_processes_with_different_code_at_one_address_are_kept_apart(api):
    threads = [kit.record(kit.demo(), pid=10, seed=1),
               kit.record(kit.demo(), pid=10, tid=11, seed=2),
               kit.record(kit.assemble(RECURSION), pid=20, script=[False, False, True])]
    trace = upload(api, *threads)
    assert_exact(trace, *threads)
    assert [(row["pid"], tid, row["instructions"]) for tid, row in trace.threads().items()] == [
        (thread.pid, thread.tid, len(thread.addresses)) for thread in threads]
    assert trace.addresses("main") == threads[0].addresses


@pytest.mark.parametrize("overwritten", [1, 9, 16, 21, 30])
def test_a_ring_that_wrapped_decodes_from_its_first_whole_psb(api, overwritten):
    thread = kit.record(kit.demo(), 500, psb_period=10**6)
    thread.stream.psb()
    thread.run(500)
    bundle = kit.per_thread_bundle(thread)
    bundle.files["threads/100.intelpt_trace"] = thread.stream.data()[overwritten:]
    trace = api.upload(bundle)
    assert trace.addresses() == thread.addresses[500:]
    assert (trace["errors"], list(trace.warnings())) == (0, ["wrapped"])


def test_a_ring_that_never_filled_begins_with_zeros(api, bundle):
    bundle.files["threads/100.intelpt_trace"] = bundle.thread.stream.data().rjust(8192, b"\0")
    assert_exact(api.upload(bundle), bundle.thread)


def test_a_thread_without_packets_is_listed(api, bundle):
    bundle.description["processes"][0]["threads"].append({"tid": 101})
    trace = api.upload(bundle)
    assert trace.threads()[101]["instructions"] == 0
    assert trace.read(101) == ([], [])


def test_one_huge_segment_can_be_read_anywhere(api):
    thread = kit.record(kit.demo(), 200_000, psb_period=10**9)
    trace = upload(api, thread)
    assert len(thread.stream.psb_offsets) == 1
    assert trace["instructions"] == 200_000
    for start in 199_900, 0, 131_000, 65_500, 199_999:
        rows = trace.page(start=start, count=100, fields="address")["instructions"]
        assert [int(row["address"], 16) for row in rows] == thread.addresses[start:start + 100]


@pytest.mark.parametrize("load_address", [0xffffffff81000000, 0xffffffff9b200000], ids=hex)
def test_a_kernel_trace_has_one_thread_for_each_cpu(api, load_address):
    image = kit.kernel().at(load_address)
    cpus = [kit.record(image, tid=cpu, seed=cpu, timed=True, psb_period=256, interrupts=0.02,
                       handler="timer_interrupt") for cpu in (0, 5)]
    trace = api.upload(kit.kernel_bundle(*cpus))
    assert trace["mode"] == "kernel"
    assert_exact(trace, *cpus)
    assert [(row["pid"], tid, row["name"]) for tid, row in trace.threads().items()] == [
        (1, 0, "kernel_cpu_0"), (1, 5, "kernel_cpu_5")]
    assert [module["loadAddress"] for module in trace.json("/modules")["modules"]] == [
        hex(load_address)]
    rows, _ = trace.read(5, fields="function,cpu")
    assert rows == [{"function": ran.function, "cpu": 5} for ran in cpus[1].instructions]


def test_libipt_can_be_forced_and_answers_alike(api, start_daemon):
    bundle = kit.small_bundle(20_000, psb_period=256)
    walked, forced = api.upload(bundle), start_daemon("--force-libipt").api.upload(bundle)
    assert (walked["libiptBytes"], forced["libiptBytes"]) == (0, forced["packetBytes"])
    assert walked["packetBytes"] == forced["packetBytes"] > 0
    for route in "/profile", "/threads/main/calls", "/threads/main/stack":
        assert walked.get(route).json() == forced.get(route).json()
