"""/events?format=text: the kernel's `trace` file."""

import re

import pytest

from kit.client import problem
from kit.ftrace import Tracefs, small_tracefs

A, B, IRQ = 0xc0001000, 0xc0001100, 0xc0001200
SYMBOLS = {A: "alpha", B: "beta", IRQ: "on_irq", IRQ + 0x100: "__irqentry_text_end"}
KERNELS = [("little", 8), ("little", 4), ("big", 8), ("big", 4)]


def text_of(trace, **query):
    reply = trace.get("/events", format="text", **query)
    assert reply.status_code == 200, reply.text
    return reply.text


def lines(trace, **query):
    return [line for line in text_of(trace, **query).splitlines() if not re.match(r"#( |$)", line)]


def test_the_listing_has_the_kernels_columns(api):
    fs = Tracefs(comms={7: "init"})
    tick = fs.define("tick", ["int n"], '"n=%d", REC->n')
    fs.buffer(0).overruns = 5
    fs.buffer(0).new_page(0, lost=5)
    fs.buffer(0).add(1_999_999_500, tick(7, n=1, common_flags=0x2d, common_preempt_count=0x1a))
    fs.buffer(1).add(3_000_000_000, tick(0, n=2, common_flags=0x90))
    for n, lost in (3, 12), (4, True):
        fs.buffer(1).new_page(n * 10**10, lost=lost)
        fs.buffer(1).add(n * 10**10, tick(99, n=n))
    trace = api.upload(fs.tar())
    assert text_of(trace).startswith(
        "# tracer: nop\n#\n# entries-in-buffer/entries-written: 4/9   #P:2\n")
    assert lines(trace) == [
        "            init-7       [000] dNha1     2.000000: tick: n=1",
        "##### CPU 1 buffer started ####",
        "          <idle>-0       [001] b.s..     3.000000: tick: n=2",
        "CPU:1 [LOST 12 EVENTS]",
        "           <...>-99      [001] .....    30.000000: tick: n=3",
        "CPU:1 [LOST EVENTS]",
        "           <...>-99      [001] .....    40.000000: tick: n=4"]


def test_a_clock_that_counts_is_not_shown_as_seconds(api):
    fs = small_tracefs()
    fs.extra["trace_clock"] = "local [counter]\n"
    assert lines(api.upload(fs.tar()))[0].endswith(".....      1000000: tick: n=0 who=me")


def test_filters_and_ranges_apply(api):
    trace = api.upload(small_tracefs().tar())
    assert text_of(trace, cpu="1", start=1, count=2, flags="nocontext_info") == (
        "# tracer: nop\n#\ntick: n=3 who=me\ntick: n=5 who=me\n")
    assert lines(trace, pid="8") == []


def test_an_unknown_flag_is_refused_with_the_known_ones(api):
    trace = api.upload(small_tracefs().tar())
    message = str(problem(trace.get("/events", format="text", flags="sym_addr,nosym"), 400))
    assert "nosym" in message and "graph_print_overrun" in message


def test_a_task_cannot_forge_a_line_or_reach_the_terminal(api):
    fs = Tracefs(comms={7: "\x1b[2\rJ"})
    mark = fs.define("print", ["unsigned long ip", "char buf[]"], system="ftrace")
    fs.buffer().add(0, mark(7, buf="a\nCPU:0 [LOST EVENTS]\x07\n"))
    assert lines(api.upload(fs.tar())) == [
        "           ?[2?J-7       [000] .....     0.000000: 0: a\\nCPU:0 [LOST EVENTS]?"]


@pytest.mark.parametrize("order, long_size", KERNELS)
def test_events_that_the_kernel_prints_by_code(api, order, long_size):
    fs = Tracefs(order, long_size, symbols=SYMBOLS,
                 strings={0x10: r"%c %s %hd %lld %ps %pI4 %*d\n", 0x20: r"100% plain\n"})

    def event(name, fields, print_format='""', system="ftrace", **values):
        fs.buffer().add(0, fs.define(name, fields, print_format, system)(**values))

    def packed(number, size):
        return number.to_bytes(size, order, signed=number < 0)

    ip = "unsigned long ip"
    event("function", [ip, "unsigned long parent_ip"], ip=B, parent_ip=A + 4)
    event("bputs", [ip, "const char * str"], ip=A, str=0x20)
    event("bprint", [ip, "const char * fmt", "u32 buf[]"], ip=A, fmt=0x10,
          buf=b"cstr\0\0" + packed(-2, 2) + packed(1 << 40, 8) + packed(B, long_size) +
          b"10.0.0.1\0\0\0\0" + packed(3, 4) + packed(7, 4))
    event("kernel_stack", ["int size", "unsigned long caller[]"], size=2, caller=[B + 1, A, A])
    event("sys_enter_dup2", ["int __syscall_nr", "long oldfd", "long newfd"], system="syscalls",
          oldfd=10, newfd=1)
    event("sys_exit_dup2", ["int __syscall_nr", "long ret"], system="syscalls", ret=-9)
    event("left", ["unsigned long __probe_func", "unsigned long __probe_ret_ip"],
          '"(%lx <- %lx)", REC->__probe_func, REC->__probe_ret_ip', "kprobes",
          **{"__probe_func": B, "__probe_ret_ip": A + 8})
    fs.buffer().add(0, packed(9, 2) + bytes(6))
    trace = api.upload(fs.tar())

    want = ["beta <-alpha",
            "alpha: 100% plain",
            "alpha: c str -2 1099511627776 beta 10.0.0.1   7",
            "<stack trace>\n => beta\n => alpha",
            "sys_dup2(oldfd: a, newfd: 1)",
            f"sys_dup2 -> {(1 << 8 * long_size) - 9:#x}",
            "left: (alpha+0x8/0x100 <- beta)",
            "Unknown type 9"]
    digits = 2 * long_size
    assert lines(trace, flags="nocontext_info,sym_offset,sym_addr")[0] == (
        f"beta+0x0/0x100 <{B:0{digits}x}> <-alpha+0x4/0x100 <{A + 4:0{digits}x}>")
    assert [event["text"] for event in trace.json("/events")["events"]] == want
    assert "\n".join(lines(trace, flags="nocontext_info")) == "\n".join(want)


class Graph(Tracefs):
    def __init__(self):
        super().__init__(tracer="function_graph", comms={7: "init", 8: "a-long-name"},
                         symbols={**SYMBOLS, IRQ - 1: "__irqentry_text_start"})
        call = ["unsigned long func", "int depth"]
        self.enter = self.define("funcgraph_entry", call, system="ftrace")
        self.leave = self.define("funcgraph_exit", [*call, "unsigned int overrun", "u64 calltime",
                                                    "u64 rettime"], system="ftrace")
        self.mark = self.define("print", ["unsigned long ip", "char buf[]"], system="ftrace")


@pytest.fixture
def graph(api):
    fs = Graph()
    for time, cpu, record in [
            (1, 0, fs.enter(7, func=A, depth=1)),
            (2, 0, fs.enter(7, func=B, depth=2)),
            (3, 1, fs.leave(0, func=A, rettime=100_001, overrun=3)),
            (4, 0, fs.leave(7, func=B, depth=2, rettime=250)),
            (5, 0, fs.mark(7, ip=A, buf="hello\n")),
            (6, 0, fs.leave(7, func=A, depth=1, rettime=12_345)),
            (7, 0, fs.enter(8, func=IRQ)),
            (8, 0, fs.leave(8, func=IRQ, rettime=1_000))]:
        fs.buffer(cpu).add(time * 1000, record)
    return api.upload(fs.tar())


def test_a_function_graph(graph):
    assert text_of(graph).splitlines() == [
        "# tracer: function_graph",
        "#",
        "# CPU  DURATION                  FUNCTION CALLS",
        "# |     |   |                     |   |   |   |",
        " 0)               |    alpha() {",
        " 0)   0.250 us    |      beta();",
        " 1) ! 100.001 us  |  } /* alpha */",
        " 0)               |      /* hello */",
        " 0) + 12.345 us   |    }",
        " ------------------------------------------",
        " 0)     init-7     =>   a-long--8   ",
        " ------------------------------------------",
        "",
        " 0)   ==========> |",
        " 0)   1.000 us    |  on_irq();",
        " 0)   <========== |"]


@pytest.mark.parametrize("flags, want", [
    ("nocontext_info", ["} /* alpha */"]),
    ("nograph_print_duration", [" 1) } /* alpha */"]),
    ("nograph_print_overhead,nograph_print_cpu", ["  100.001 us  |  } /* alpha */"]),
    ("graph_print_abstime,graph_print_proc",
     ["    0.000003 |   1)    <idle>-0    | ! 100.001 us  |  } /* alpha */"]),
    ("graph_print_overrun", [" 1) ! 100.001 us  |  } /* alpha */", " (Overruns: 3)"]),
])
def test_the_flags_of_a_graph(graph, flags, want):
    assert lines(graph, cpu="1", flags=flags) == want


def test_a_leaf_is_not_folded_with_an_exit_that_is_filtered_out(graph):
    assert lines(graph, name="funcgraph_entry", pid="7", flags="nocontext_info") == [
        "  alpha() {", "    beta() {"]


def test_long_durations_lose_decimals_and_gain_marks(api):
    fs = Graph()
    want = {10_000: "  10.000 us  ", 1_234_567: "# 1234.567 us", 12_345_678: "* 12345.67 us",
            123_456_789: "@ 123456.7 us", 1_234_567_890: "$ 1234567 us "}
    for duration in want:
        fs.buffer().add(0, fs.leave(func=A, rettime=duration))
    assert [line[4:17] for line in lines(api.upload(fs.tar()))] == list(want.values())


@pytest.mark.parametrize("name, upload, truth, query", [
    ("events", "vmcore", "trace", {}),
    ("events", "vmcore", "instances/second/trace", {"instance": "second"}),
    ("go", "vmcore", "trace", {}),
    ("function", "tracefs.tar.zst", "trace", {}),
    ("function_graph", "vmcore", "trace", {}),
    ("function_graph", "tracefs.tar.zst", "trace-abstime-proc",
     {"flags": "graph_print_abstime,graph_print_proc"}),
])
def test_the_text_is_the_kernels_own(api, corpus, name, upload, truth, query):
    folder = corpus / "kernel-dumps" / name
    trace = api.upload((folder / upload).read_bytes())
    want = (folder / "truth" / truth).read_text()
    assert text_of(trace, **query).splitlines() == want.splitlines()
