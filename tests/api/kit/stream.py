"""What a processor's trace unit writes as it is told of branches."""

import collections
import random

from .packets import IP_LOW_16, IP_LOW_32, IP_SIGN_EXTENDED_48, IP_SUPPRESSED, PSB, packet

RETURN_STACK_DEPTH = 64


class Clock:
    """The time stamp counter. Its values, and the conversion's, do not survive a double."""

    MULT, SHIFT, ZERO = 894784853, 31, 2**64 - 5_000_000_011

    def __init__(self):
        self.tsc = 2**55 + 1

    @classmethod
    def nanoseconds(cls, tsc):
        return (cls.ZERO + (tsc * cls.MULT >> cls.SHIFT)) % 2**64

    @classmethod
    def conversion(cls):
        return {"timeMult": cls.MULT, "timeShift": cls.SHIFT, "timeZero": cls.ZERO}


class Stream:
    """One buffer of packets.

    psb_period        bytes between PSBs
    compress_returns  write a return to its caller as a taken branch
    long_tnt          use the 47-bit TNT packet
    timed             write TSC packets: in each PSB, and whenever tracing comes on
    noise             scatter the PAD, MTC, CYC, TMA, CBR and PIP packets that hardware does
    """

    def __init__(self, *, psb_period=2048, compress_returns=True, long_tnt=False, timed=False,
                 noise=False, clock=None):
        self.psb_period = psb_period
        self.timed = timed
        self.clock = clock or Clock()
        self.psb_offsets = []
        self._compress_returns = compress_returns
        self._tnt = ("tnt_64", 47) if long_tnt else ("tnt_8", 6)
        self._noise = random.Random(0) if noise else None
        self._out = bytearray()
        self._outcomes = []
        self._returns = collections.deque(maxlen=RETURN_STACK_DEPTH)
        self._last_ip = None
        self._bits = None  # of the code being traced; None while tracing is off

    def data(self):
        self._flush()
        return bytes(self._out)

    def write(self, name, *payload):
        """Any packet, after the branch outcomes that are still held back."""
        self._flush()
        self._out += packet(name, *payload)

    def _flush(self):
        if self._outcomes:
            bits = int("".join(self._outcomes), 2)
            self._out += packet(self._tnt[0], len(self._outcomes), bits)
            self._outcomes.clear()
            self._scatter()

    def _scatter(self):
        while self._noise and self._noise.random() < 0.5:
            self._out += self._noise.choice([
                packet("pad"), packet("cyc", self._noise.randrange(1, 5000)),
                packet("mtc", self.clock.tsc >> 6 & 0xff)])

    def _write_ip(self, name, ip):
        changed = 1 << 63 if self._last_ip is None else ip ^ self._last_ip
        if changed < 1 << 16:
            self.write(name, IP_LOW_16, ip & 0xffff)
        elif changed < 1 << 32:
            self.write(name, IP_LOW_32, ip & 0xffffffff)
        else:
            self.write(name, IP_SIGN_EXTENDED_48, ip & (1 << 48) - 1)
        self._last_ip = ip

    def _write_mode(self):
        self.write("mode", 0, 1 if self._bits == 64 else 2)

    def _write_status(self):
        if self.timed:
            self.write("tsc", self.clock.tsc % 2**56)
        if self.timed and self._noise:
            self.write("tma", self.clock.tsc >> 3 & 0xffff, 0)
        if self._noise:
            self.write("cbr", 24)
            self.write("pip", 0x1234000)

    def psb_due(self):
        return not self.psb_offsets or len(self._out) - self.psb_offsets[-1] >= self.psb_period

    def psb(self, ip=None):
        """`ip` is the next instruction's, if tracing is on."""
        self._flush()
        self.psb_offsets.append(len(self._out))
        self._out += PSB
        self._forget()
        self._write_status()
        if ip is not None:
            self._write_mode()
            self._write_ip("fup", ip)
        self.write("psbend")

    def _forget(self):
        self._last_ip = None
        self._returns.clear()

    def enable(self, ip, bits):
        if self.psb_due():
            self.psb()
        else:
            self._write_status()
        self._bits = bits
        self._write_mode()
        self._write_ip("tip_pge", ip)

    def disable(self, ip=None):
        """Tracing stops before the instruction at `ip`, or else with the branch that just ran."""
        if ip is not None:
            self._write_ip("fup", ip)
        self.write("tip_pgd", IP_SUPPRESSED, 0)
        self._bits = None

    def conditional(self, taken):
        self._outcomes.append("01"[taken])
        if len(self._outcomes) == self._tnt[1]:
            self._flush()

    def indirect(self, target):
        self._write_ip("tip", target)
        self._scatter()

    def call(self, return_address):
        self._returns.append(return_address)

    def ret(self, target):
        if self._compress_returns and self._returns and self._returns[-1] == target:
            self._returns.pop()
            self.conditional(True)
        else:
            self.indirect(target)

    def interrupt(self, ip, handler):
        self._write_ip("fup", ip)
        self.indirect(handler)

    def overflow(self, resume_ip):
        self.write("ovf")
        self._forget()
        self._write_ip("fup", resume_ip)
