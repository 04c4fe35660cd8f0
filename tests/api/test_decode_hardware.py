"""What recent processors write, and their errata. libipt's encoder knows little of it."""

import random
import struct

import pytest

import kit
from kit import PSB
from kit.perf import of_thread

BASE = 0x401000
BROADWELL, SKYLAKE, GOLDMONT, XEON, RAPTOR_LAKE, FUTURE = 0x3d, 0x4e, 0x5c, 0x8f, 0xb7, 0xfa
TIP, PGE, FUP = 0x0d, 0x11, 0x1d
PGD, OVF, PSBEND, MODE, MODE_IF = b"\x01", b"\x02\xf3", b"\x02\x23", b"\x99\x01", b"\x99\x05"
MODE_32 = b"\x99\x02"
CFE, CFE_IP, EVD = b"\x02\x13\x01\x0e", b"\x02\x13\x82\x00", b"\x02\x53\x00" + b"\x02" * 8
TRIG, TRIG_COUNT, TRIG_IP = b"\xd9\x12\x01", b"\xd9\x40\x01\x02\x00", b"\xd9\xc0\x01\x00\x00"
MWAIT, PWRE, PWRX = b"\x02\xc2" + bytes(8), b"\x02\x22\x00\x10", b"\x02\xa2" + bytes(5)
EXSTOP, EXSTOP_IP, PTW_IP = b"\x02\x62", b"\x02\xe2", b"\x02\x92\x07\0\0\0"
TAKEN, TSX_ABORT = b"\x06", b"\x99\x22"

# Each label's number is its offset.
CODE = """
.globl _start
_start:
l0: nop
l1: nop
l2: nop
l3: syscall
l5: call *%rax
l7: ret
l8: nop
l9: ptwritel %eax
l13: syscall
l15: .byte 0xf3, 0x0f, 0x01, 0xca
l19: .byte 0xf2, 0x0f, 0x01, 0xca
l23: .byte 0xf3, 0x0f, 0x01, 0xec
l27: .byte 0xd5, 0x00, 0xa1; .quad 0x401003
l38: clac
l41: .byte 0xd5, 0x18, 0xb8; .quad -1
l52: .byte 0xd5, 0xd0, 0xb6, 0xc0
l56: .byte 0xd5, 0x10, 0xff, 0xe0
l60: jmp l62
l62: jmp l64
l64: nop
l65: syscall
l67: .byte 0x62, 0xf4, 0x7c, 0x18, 0x83, 0xc0, 0x01
l74: .byte 0x62, 0xf4, 0x7c, 0x18, 0x44, 0xc3
l80: .byte 0x62, 0xf4, 0x7c, 0x18, 0x24, 0xc3, 0x01
l87: .byte 0x62, 0xf4, 0x7d, 0x18, 0x81, 0xc0, 0x01, 0x02
    syscall
l97: nop
l98: .byte 0x48, 0x90  # one instruction in 64-bit code, and two in 32-bit code
l100: .byte 0x48, 0x90
l102: int $0x80
.org 128
l128: vmlaunch
"""
NOWHERE = 0x300000


def ip(kind, offset):
    return bytes([0x60 | kind]) + struct.pack("<Q", BASE + offset)[:6]


def short_ip(kind, offset):
    """Only right if the address before it was not lost."""
    return bytes([0x20 | kind]) + struct.pack("<H", BASE + offset & 0xffff)


def at(offset):
    return PSB + MODE + ip(FUP, offset) + PSBEND


OFF = PSB + MODE + PSBEND


def thread_of(packets):
    thread = kit.Thread(kit.assemble(CODE))
    assert thread.symbols["l67"] == BASE + 67
    thread.stream.data = lambda: packets
    return thread


def upload(api, packets, model=XEON):
    bundle = kit.per_thread_bundle(thread_of(packets))
    bundle.description["cpuInfo"]["model"] = model
    return api.upload(bundle)


def story(trace):
    """Offsets of instructions, with the events between them. The index must have the same."""
    rows, events = trace.read(fields="address")
    told = [int(row["address"], 16) - BASE for row in rows]
    assert trace["instructions"] == len(told)
    assert trace["errors"] == sum(event["kind"] == "error" for event in events)
    for offset in set(told):
        found = trace.json("/threads/main/search", address=hex(BASE + offset))["matches"]
        assert [row["index"] for row in found] == [i for i, at in enumerate(told) if at == offset]
    for event in reversed(events):
        told.insert(event["before"], event.get("cause") or event["kind"])
    return " ".join(map(str, told))


INTERRUPTED = ip(FUP, 1) + PGD + ip(PGE, 1) + PGD
CASES = {
    "eretu": (at(15) + ip(TIP, 3) + PGD, "15 3 disabled"),
    "eretu-ends-tracing": (at(15) + PGD, "15 disabled"),
    "erets": (at(19) + ip(TIP, 3) + PGD, "19 3 disabled"),
    "uiret": (at(23) + ip(TIP, 3) + PGD, "23 3 disabled"),
    "jmpabs": (at(27) + ip(TIP, 3) + PGD, "27 3 disabled"),
    "clac-and-rex2": (at(38) + ip(TIP, 3) + PGD, "38 41 52 56 3 disabled"),
    "apx-evex": (at(67) + PGD, "67 74 80 87 95 disabled"),
    "interrupt": (at(0) + EVD + CFE + INTERRUPTED, "0 suspended 1 2 3 disabled"),
    "triggers": (at(0) + TRIG + TRIG_COUNT + PGD + TRIG, "0 1 2 3 disabled"),
    "newer-in-a-header": (PSB + TRIG + MODE + ip(FUP, 2) + PSBEND + PGD, "2 3 disabled"),
    "newer-cut-short": (at(2) + PGD + EVD[:5], "2 3 disabled"),
    "interrupt-flag-and-disable": (at(2) + MODE_IF + PGD + ip(PGE, 3) + PGD,
                                   "2 3 disabled 3 disabled"),
    "interrupt-flag-after-overflow": (at(0) + OVF + MODE_IF + ip(FUP, 2) + PGD,
                                      "overflow 2 3 disabled"),
    "mode-with-a-fup": (at(97) + MODE_32 + ip(FUP, 100) + PGD, "97 98 100 101 102 disabled"),
    "mode-with-a-fup-and-back": (
        at(97) + MODE_32 + ip(FUP, 98) + MODE + short_ip(FUP, 100) + PGD,
        "97 98 99 100 102 disabled"),
    "mode-with-a-fup-while-off": (OFF + MODE_32 + ip(FUP, 8) + short_ip(PGE, 100) + PGD,
                                  "100 101 102 disabled"),
    "mode-after-overflow": (at(0) + OVF + MODE_32 + ip(FUP, 100) + PGD,
                            "overflow 100 101 102 disabled"),
    "mode-with-an-interrupt": (at(0) + ip(FUP, 1) + MODE_32 + ip(TIP, 100) + PGD,
                               "0 interrupt 100 101 102 disabled"),
    "a-real-stop-among-stand-ins": (
        at(0) + CFE_IP + ip(FUP, 1) + EXSTOP_IP + ip(FUP, 1) + CFE_IP + ip(FUP, 2) + PGD,
        "0 power 1 2 3 disabled"),
    "sleep-while-off": (OFF + MWAIT + PWRE + EXSTOP + PWRX + ip(PGE, 0) + INTERRUPTED,
                        "power power power 0 suspended 1 2 3 disabled"),
    "sleep-while-off-with-an-address": (
        OFF + MWAIT + EXSTOP_IP + ip(FUP, 8) + ip(PGE, 2) + PGD, "power power 2 3 disabled"),
    "return-ends-tracing": (at(7) + PGD + ip(PGE, 3) + PGD, "7 disabled 3 disabled"),
    "return-ends-the-trace": (at(7) + PGD, "7 disabled"),
    "return-before-an-interrupt": (at(7) + INTERRUPTED, "mismatch"),
    "overflow-in-a-header": (at(0) + PSB + MODE + ip(FUP, 2) + OVF + ip(FUP, 3) + PGD,
                             "0 1 overflow 3 disabled"),
}
for name, claim in ("cfe", CFE_IP), ("trig", TRIG_IP), ("interrupt-flag", MODE_IF):
    CASES[f"{name}-with-a-fup"] = (at(0) + claim + ip(FUP, 2) + PGD, "0 1 2 3 disabled")
    CASES[f"{name}-with-a-fup-while-off"] = (
        OFF + claim + ip(FUP, 8) + short_ip(PGE, 2) + PGD, "2 3 disabled")

LOST = at(5) + ip(TIP, NOWHERE)
for name, branches in ("", TAKEN), ("-at-once", b""):
    CASES.update({f"unknown-code-then-{case}{name}": (LOST + branches + rest,
                                                      f"5 unmapped-code {told}".strip())
                  for case, rest, told in [
        ("overflow", TAKEN + OVF + ip(FUP, 2) + PGD, "overflow 2 3 disabled"),
        ("overflow-while-off", TAKEN + OVF + ip(PGE, 2) + PGD, "overflow 2 3 disabled"),
        ("fault", INTERRUPTED, "suspended 1 2 3 disabled"),
        ("interrupt", ip(FUP, NOWHERE + 9) + ip(TIP, 2) + PGD, "2 3 disabled"),
        ("ptwrite", PTW_IP + ip(FUP, 9) + PGD, "9 ptwrite 13 disabled"),
        ("event", CFE_IP + ip(FUP, 2) + PGD, "2 3 disabled"),
        ("mode", MODE_32 + ip(FUP, 100) + PGD, "100 101 102 disabled"),
        ("sleep-while-off", PGD + EXSTOP_IP + ip(FUP, 0), "")]})


@pytest.mark.parametrize("case", CASES)
def test_packets_give_the_path_that_ran(api, case):
    packets, told = CASES[case]
    assert story(upload(api, packets)) == told


@pytest.mark.parametrize("models, packets, told", [
    pytest.param([SKYLAKE, RAPTOR_LAKE, FUTURE], at(8) + ip(PGE, 2) + PGD, "2 3 disabled",
                 id="BDM70"),
    pytest.param([GOLDMONT, RAPTOR_LAKE, FUTURE], at(0) + OVF + PGD + ip(PGE, 2) + PGD,
                 "overflow 2 3 disabled", id="APL11"),
    pytest.param([GOLDMONT], LOST + TAKEN + OVF + ip(FUP, 0) + ip(PGE, 2) + PGD,
                 "5 unmapped-code overflow 2 3 disabled", id="APL12-in-unknown-code"),
    pytest.param([SKYLAKE], at(0) + b"\x0f" + OVF + ip(FUP, 2) + PGD, "overflow 2 3 disabled",
                 id="SKD007"),
    pytest.param([SKYLAKE], at(0) + PSB + MODE + ip(FUP, 1) + b"\x0f" + OVF + ip(FUP, 3) + PGD,
                 "0 overflow 3 disabled", id="SKD007-in-a-header"),
    pytest.param([SKYLAKE], at(0) + OVF + ip(TIP, 2) + PGD, "overflow 2 3 disabled",
                 id="SKD010"),
    pytest.param([SKYLAKE, XEON, RAPTOR_LAKE, FUTURE], at(128) + ip(FUP, 128) + PGD, "128 disabled",
                 id="SKD022"),
    pytest.param([BROADWELL], at(5) + ip(TIP, 64) + TSX_ABORT + ip(FUP, 0) + ip(TIP, 2) + PGD,
                 "5 transaction interrupt 2 3 disabled", id="BDM64"),
    pytest.param([XEON], PSB + b"\x02\x73" + b"\xff" * 6 + MODE + ip(FUP, 2) + PSBEND + PGD,
                 "2 3 disabled", id="SKZ84"),
])
def test_errata_are_worked_around(api, models, packets, told):
    for model in models:
        trace = upload(api, packets, model)
        assert story(trace) == told
        assert ("unknown-cpu" in trace.warnings()) == (model == FUTURE)


def test_an_early_fup_stays_on_the_fast_path(api):
    assert upload(api, at(8) + ip(PGE, 2) + PGD, RAPTOR_LAKE)["libiptBytes"] == 0


def test_new_branches_have_their_names(api):
    packets = at(15) + ip(TIP, 19) + ip(TIP, 23) + ip(TIP, 27) + ip(TIP, 3) + PGD
    rows, _ = upload(api, packets).read(fields="text")
    assert [row["text"] for row in rows] == [
        "eretu", "erets", "uiret", "jmpabs $0x401003", "syscall"]


@pytest.mark.parametrize("text, told", [
    ("filter 0x103c/0x4@./program", "60 62 disabled"),
    ("filter 0x1000/0x1@/opt/app/program,filter 0x103c/0x2@/opt/app/program", "60 disabled"),
    ("stop 0x401040/0x1", "60 62 disabled"),
    ("filter 0x103c/0x4@/opt/app/other", "60 62 64 65 disabled"),
    ("filter main@program", "60 62 64 65 disabled"),
])
def test_a_direct_branch_out_of_perfs_filter_needs_no_address(api, text, told):
    perf = of_thread(thread_of(OFF + ip(PGE, 60) + PGD))
    perf.filter = text
    trace = api.upload(perf.tar())
    assert story(trace) == story(api.upload(trace.download())) == told


class EventStream(kit.Stream):
    """Has Event Trace and triggers on."""

    chance = random.Random(1)

    def _write_ip(self, name, address):
        self._flush()
        if name == "fup" and self._last_ip:
            self._out += self.chance.choice([CFE_IP, TRIG_IP, MODE_IF])
            super()._write_ip(name, address)
            self._out += EVD + CFE
        super()._write_ip(name, address)
        if name == "tip":
            self._out += self.chance.choice([b"", TRIG, TRIG_COUNT])


def test_event_trace_changes_no_instruction(api):
    thread = kit.Thread(kit.demo(), interrupts=0.02)
    thread.stream = EventStream(psb_period=300, noise=True)
    trace = api.upload(kit.per_thread_bundle(thread.run(5000)))
    assert (trace.addresses(), trace["errors"]) == (thread.addresses, 0)
