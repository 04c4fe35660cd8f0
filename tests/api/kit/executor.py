"""Follows a program's control flow, and so knows what a correct decoder must find.

Nothing is computed: a branch goes where the thread's script says, and once that has run out, where
a seeded generator says. A comment on the branch's source line steers the generator:

    jne again       # taken 0.9
    call *%rax      # to parse print
"""

import collections
import random

from .stream import Stream

TICKS_PER_INSTRUCTION = 5
TICKS_IN_KERNEL = 700

Frame = collections.namedtuple("Frame", "call_site return_address parent")


class Thread:
    """One thread of execution, in a Program or in a list of them with the executable first.

    script      the first decisions: a bool for a conditional branch; a symbol or an address for
                an indirect one
    interrupts  the chance of an interrupt before each instruction
    handler     the symbol at which interrupts are traced, as in a kernel; by default they are not

    `addresses` is what ran, and `times` the TSC at which each instruction did.
    """

    def __init__(self, programs, *, pid=100, tid=None, entry="_start", script=(), seed=0,
                 interrupts=0, handler=None, stream=None):
        self.programs = programs if isinstance(programs, list) else [programs]
        self.pid = pid
        self.tid = pid if tid is None else tid
        self.bits = self.programs[0].bits
        self.stream = stream or Stream()
        self.code = collections.ChainMap(*(each.instructions for each in self.programs))
        self.symbols = collections.ChainMap(*(each.symbols for each in self.programs))
        self.addresses = []
        self.times = []
        self.gaps = []  # the index of the first instruction after each overflow
        self._frames = []
        self._frame = None
        self._ip = self.symbols[entry]
        self._script = collections.deque(script)
        self._random = random.Random(seed)
        self._interrupts = interrupts
        self._handler = handler and self.symbols[handler]

    @property
    def instructions(self):
        return [self.code[address] for address in self.addresses]

    def stack(self, index):
        """The instruction at `index`, then the call in each of its callers."""
        stack, frame = [self.code[self.addresses[index]]], self._frames[index]
        while frame:
            stack.append(self.code[frame.call_site])
            frame = frame.parent
        return stack

    def run(self, count, overflows=()):
        """Traces `count` more instructions, or up to a `hlt`, and turns tracing off.

        The buffer overflows at the first conditional branch past each index in `overflows`.
        """
        end, overflows = len(self.addresses) + count, sorted(overflows)
        self.stream.enable(self._ip, self.bits)
        while len(self.addresses) < end and self.code[self._ip].mnemonic != "hlt":
            if self.stream.psb_due():
                self.stream.psb(self._ip)
            if self._interrupts and self._random.random() < self._interrupts:
                self._interrupt()
            instruction = self.code[self._ip]
            self.addresses.append(self._ip)
            self.times.append(self.stream.clock.tsc)
            self._frames.append(self._frame)
            self._step(self.stream)
            if (overflows and len(self.addresses) > overflows[0]
                    and instruction.kind == "conditional-jump"):
                overflows.pop(0)
                self._overflow()
        self.stream.disable(self._ip)
        return self

    def _overflow(self):
        lost = Stream(clock=self.stream.clock)
        for _ in range(self._random.randrange(20, 60)):
            self._step(lost)
        self.stream.overflow(self._ip)
        self.gaps.append(len(self.addresses))

    def _interrupt(self):
        if self._handler:
            self.stream.interrupt(self._ip, self._handler)
            self._frame = Frame(self._ip, self._ip, self._frame)
            self._ip = self._handler
        else:
            self.stream.disable(self._ip)
            self._leave_kernel(self.stream)

    def _leave_kernel(self, stream):
        stream.clock.tsc += TICKS_IN_KERNEL
        stream.enable(self._ip, self.bits)

    def _step(self, stream):
        instruction = self.code[self._ip]
        stream.clock.tsc += TICKS_PER_INSTRUCTION
        self._ip += instruction.size
        match instruction.kind:
            case "conditional-jump":
                taken = self._taken(instruction)
                stream.conditional(taken)
                if taken:
                    self._ip = instruction.target
            case "call":
                # A call to the next instruction only reads its address.
                if instruction.target != self._ip:
                    stream.call(self._ip)
                    self._frame = Frame(instruction.address, self._ip, self._frame)
                self._branch(stream, instruction)
            case "jump" | "far-jump":
                self._branch(stream, instruction)
            case "return":
                stream.ret(self._return())
            case "far-return":
                stream.indirect(self._return())
            case "far-call":
                stream.disable()
                self._leave_kernel(stream)

    def _return(self):
        assert self._frame, "the program returned from its entry point"
        self._ip, self._frame = self._frame.return_address, self._frame.parent
        return self._ip

    def _branch(self, stream, instruction):
        self._ip = instruction.target
        if self._ip is None:
            target = self._target(instruction)
            self._ip = self.symbols[target] if isinstance(target, str) else target
            stream.indirect(self._ip)

    def _taken(self, instruction):
        if self._script:
            return bool(self._script.popleft())
        word, _, chance = instruction.hint.partition(" ")
        return self._random.random() < (float(chance) if word == "taken" else 0.5)

    def _target(self, instruction):
        if instruction.function.endswith("@plt"):
            return instruction.function.removesuffix("@plt")
        if self._script:
            return self._script.popleft()
        word, *targets = instruction.hint.split() or [""]
        assert word == "to", f"nothing says where {instruction} goes"
        return self._random.choice(targets)


def record(programs, count=2000, *, overflows=(), psb_period=2048, compress_returns=True,
           long_tnt=False, timed=False, noise=False, **options):
    """A Thread that has run for `count` instructions, with a Stream of its own."""
    stream = Stream(psb_period=psb_period, compress_returns=compress_returns, long_tnt=long_tnt,
                    timed=timed, noise=noise)
    return Thread(programs, stream=stream, **options).run(count, overflows)
