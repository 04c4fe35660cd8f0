"""Random x86-64 programs, made of the forms of instructions that a translator must get right.

A program has no libc and lies at a fixed address, so all of its state is the same in every run.
Now and then it writes that state to a file, and so does its signal handler.
"""

import random
import re
import struct
import subprocess
from pathlib import Path

from .emulated import PROGRAMS

FEATURES = set(re.search(r"^flags.*", Path("/proc/cpuinfo").read_text(), re.M)[0].split())
REGISTERS = ["rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))]
# Those that the translator keeps or borrows come up most.
FAVOURED = REGISTERS + ["r10", "r11"] * 4 + ["rax", "rcx"] * 2
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
SUFFIXES = {8: "b", 16: "w", 32: "l", 64: "q"}
# In reach of 32 bits with a sign, in reach without one, and where a PIE would be.
BASES = [0x400000, 0x90000000, 0x5555_0000_0000]
FORMS = {}


def form(needs=None, can_be_stepped=True):
    def register(function):
        function.can_be_stepped = can_be_stepped
        if needs is None or needs in FEATURES:
            FORMS[function.__name__] = function
        return function
    return register


def sized(register, bits):
    if register[1].isdigit():
        return "%" + register + {8: "b", 16: "w", 32: "d", 64: ""}[bits]
    stem = register[1:]
    return "%" + {8: stem.rstrip("x") + "l", 16: stem, 32: "e" + stem, 64: register}[bits]


class Generator(random.Random):
    """Each form gives lines of assembly that leave the stack pointer as they found it."""

    def source(self, names, count):
        self.forms, self.labels, self.depth, self.apart = [FORMS[n] for n in names], 0, 0, []
        section = self.choice([".text", ".text", '.section .rwx, "awx"'])
        lines = [f"movabs ${self.getrandbits(64)}, %{each}" for each in REGISTERS]
        for _ in range(count):
            lines.append(self.body(1))
            if self.random() < 0.15:
                lines.append("SHOW_STATE")
        noise = ", ".join(str(self.getrandbits(64)) for _ in range(64))
        return "\n".join([".data; .balign 64; data: .quad " + noise, section, "main:", *lines,
                          "SHOW_STATE; jmp finish", *self.apart, ""])

    def body(self, most=3):
        self.depth += 1
        forms = self.forms if self.depth < 3 else [Generator.arithmetic]
        lines = [self.choice([self.choice(forms)] * 3 + [Generator.arithmetic])(self)
                 for _ in range(self.randint(1, most))]
        self.depth -= 1
        return "\n".join(lines)

    def label(self):
        self.labels += 1
        return f"l{self.labels}"

    def variable(self, value=0):
        name = self.label()
        self.apart.append(f".data; {name}: .quad {value}")
        return name

    def function(self, text):
        name = self.label()
        section = self.choice([".text", ".text", '.section .rwx, "awx"'])
        self.apart.append(f"{section}; {name}: {text}")
        return name

    def pick(self, count=1, but=()):
        picked = []
        while len(picked) < count:
            if (each := self.choice(FAVOURED)) not in (*picked, *but):
                picked.append(each)
        return picked

    def register(self, bits=64):
        return sized(self.choice(FAVOURED), bits)

    def place(self, symbol=None, but=()):
        """What to run first, and then an operand for `symbol` or for a part of the data."""
        symbol = symbol or f"data+{self.randrange(7) * 64}"
        base, index = self.pick(2, but)
        scale = self.choice([1, 2, 4, 8])
        return self.choice([("", f"{symbol}(%rip)")] * 3 + [
            (f"lea {symbol}(%rip), %{base};", f"(%{base})"),
            (f"lea {symbol}-300-3*{scale}(%rip), %{base}; mov $3, %{index};",
             f"300(%{base},%{index},{scale})")])

    def transfer(self, verb, target):
        """Any way to call `target` or jump to it."""
        register = self.register()
        before, operand = self.place(self.variable(target))
        return self.choice([
            f"{verb} {target}", f"{before} {verb} *{operand}",
            f"{before} notrack {verb} *{operand}",
            f"lea {target}(%rip), {register}; {self.choice(['', 'bnd'])} {verb} *{register}",
            f"pushq {self.variable(target)}(%rip); lea 8(%rsp), %rsp; {verb} *-8(%rsp)",
            f"pushq {self.variable(target)}(%rip); popq data(%rip); {verb} *%fs:0"])

    def repeat(self, times, text):
        counter, top = self.variable(), self.label()
        return f"movq ${times}, {counter}(%rip); {top}: {text}\ndecq {counter}(%rip); jnz {top}"

    @form()
    def arithmetic(self):
        bits = self.choice([8, 16, 32, 64])
        one, other = self.register(bits), self.register(bits)
        verb = self.choice("add adc sub sbb xor cmp mov xchg xadd cmpxchg".split())
        return self.choice([
            f"{verb} {one}, {other}", f"{verb} {one}, {other}", f"neg {one}", f"rcl {one}",
            f"lea 5({self.register()},{self.register()},4), {self.register()}",
            f"bswap {self.register()}", f"set{self.choice(CONDITIONS)} {self.register(8)}",
            f"cmov{self.choice(CONDITIONS)} {self.register(32)}, {self.register(32)}",
            f"movabs ${self.getrandbits(64)}, {self.register()}",
            self.choice("lahf sahf cmc cqto cltq".split())])

    @form()
    def memory(self, symbol=None):
        bits = self.choice([8, 16, 32, 64])
        (before, place), register, size = self.place(symbol), self.register(bits), SUFFIXES[bits]
        verb = self.choice("add adc sub xor cmp mov test".split())
        immediate = self.getrandbits(self.choice([7, min(bits, 32) - 1]))
        return before + self.choice([
            f"{verb} {register}, {place}", f"{verb} {place}, {register}",
            f"{verb}{size} ${immediate}, {place}", f"lock xadd {register}, {place}",
            f"lock cmpxchg {register}, {place}", f"xchg {register}, {place}",
            f"movsbq {place}, {self.register()}", f"lea {place}, {self.register(max(bits, 16))}",
            f"imul $1000, {place}, {self.register()}; cmp %r10, %r11",
            f"mul{size} {place}; cmp %rax, %rdx", f"lock cmpxchg16b {place}",
            f"shld %cl, {self.register()}, {place}; cmp %r11, %rcx",
            f"pushq {place}; pop {self.register()}", f"push {self.register()}; popq {place}",
            f"pushw {place}; popw {place}", f"prefetcht0 {place}", f"nopl {place}",
            f"fildl {place}; fistpl 4+data(%rip)", f"stmxcsr {place}"])

    @form()
    def high_bytes(self):
        high, place = self.choice(["%ah", "%bh", "%ch", "%dh"]), f"data+{self.randrange(99)}(%rip)"
        verb = self.choice("add mov xchg xor".split())
        return self.choice([f"{verb} {high}, {place}", f"{verb} {place}, {high}",
                            f"cmpxchg {high}, {place}", f"movzbl {high}, %esi"])

    @form()
    def odd_encodings(self):
        target, register = self.label(), self.register()
        return self.choice([
            # REX.B and REX.X mean nothing beside RIP, and nor does a REX before another prefix.
            ".byte 0x4b, 0x8b, 0x05; .long data - . - 4",
            ".byte 0x4d, 0x03, 0x15; .long data - . - 4",
            ".byte 0x4c, 0x66, 0x8b, 0x15; .long data - . - 4",
            ".fill 8, 1, 0x2e; mov data(%rip), %r11", f"lea data(%eip), {register}",
            "movabs data, %rax", "movabs %eax, data+8", "lea data(%rip), %rbx; xlat",
            f".byte 0x3e; jz {target}; not {register}; {target}:", "endbr64; pause; lfence",
            f"jmp {target}+1; {target}: .byte 0xb8; nop; nop; nop; nop",
            f"jmp {target}; .balign 4096, 0x90; .skip 4093, 0x90;"
            f"{target}: add data(%rip), %r10",
            f".rept {self.randrange(400)}; lea 1(%r10,%r11), %r10; .endr"])

    @form()
    def stack(self):
        one, other, slot = self.register(), self.register(), -8 * self.randint(1, 16)
        return self.choice([
            f"mov {one}, {slot}(%rsp)", f"push {one}; pop {other}",
            f"push %rsp; pop {one}", "push %rsp; pop %rsp",
            f"push {one}; push {other}; popq (%rsp); pop {one}",
            f"enter $24, $0; mov {one}, (%rsp); leave",
            f"xchg {one}, %rsp; jmp 1f; 1: xchg {one}, %rsp",
            f"pushf; andq $0xcd5, (%rsp); pop {one}",
            f"push ${self.getrandbits(12) & 0x8d5}; popf"])

    @form()
    def sse(self, symbol=None):
        before, place = self.place(symbol)
        vector = f"%xmm{self.randrange(16)}"
        return before + self.choice([
            f"paddq {place}, {vector}", f"movdqa {vector}, {place}", f"movq {place}, {vector}",
            f"pshufd $27, {place}, {vector}", f"pinsrw $3, {place}, {vector}",
            f"movq {self.register()}, {vector}", f"movq {vector}, {self.register()}",
            f"cvttsd2si {place}, {self.register()}", f"movq {place}, %mm1; emms"])

    @form("avx2")
    def vex(self, symbol=None):
        before, place = self.place(symbol)
        a, b, c = (f"%ymm{n}" for n in self.sample(range(16), 3))
        base = self.register()
        return before + self.choice([
            f"vpaddd {place}, {a}, {b}", f"{{vex3}} vpxor {place}, {a}, {b}",
            f"vmovdqu {a}, {place}",
            f"vpermq $57, {place}, {a}", f"vpblendvb {c}, {place}, {a}, {b}",
            f"vextracti128 $1, {a}, {place}", f"vpmovmskb {a}, {self.register(32)}",
            f"lea data(%rip), {base}; vpsrld $28, {a}, {a}; vpcmpeqd {b}, {b}, {b};"
            f"vpgatherdd {b}, ({base},{a},4), {c}"])

    @form("bmi2")
    def vex_with_general_registers(self, symbol=None):
        before, place = self.place(symbol)
        one, other = self.register(), self.register()
        source = self.choice([place, place, self.register()])
        return before + self.choice([
            f"mulx {source}, {one}, {other}", f"pdep {source}, {one}, {other}",
            f"shlx {one}, {source}, {other}", f"rorx $9, {source}, {one}",
            f"blsr {source}, {one}; cmp {one}, {other}", f"crc32q {source}, {one}"])

    @form("avx512f")
    def evex(self, symbol=None):
        before, place = self.place(symbol)
        a, b = (f"%zmm{n}" for n in self.sample(range(32), 2))
        mask = f"%k{self.randint(1, 7)}"
        return before + self.choice([
            f"vpaddd {place}, {a}, {b}{{{mask}}}", f"vpaddq {place}{{1to8}}, {a}, {b}",
            f"vpternlogd $0x96, {place}, {a}, {b}", f"vmovdqu32 {a}, {place}{{{mask}}}",
            f"kmovw {self.register(32)}, {mask}", f"kmovw {mask}, {self.register(32)}",
            f"vpbroadcastq {self.register()}, {a}"])

    @form()
    def strings(self):
        verb = self.choice(["movs", "stos", "lods", "rep movs", "rep stos", "repe cmps",
                            "repne scas"]) + self.choice("bwlq")
        return (f"lea data+128(%rip), %rsi; lea data+{self.randrange(100, 300)}(%rip), %rdi;"
                f"mov ${self.randrange(9)}, %ecx; {self.choice(['std', 'cld'])};"
                f"{self.choice(['', 'jmp 1f; 1:', 'call nothing;'])} {verb}; cld")

    @form()
    def conditions(self):
        end = self.label()
        width = self.choice(["", "{disp32}"])
        return f"{width} j{self.choice(CONDITIONS)} {end}; {self.body()}\n{end}:"

    @form()
    def untaken_branches(self):
        end, count = self.label(), self.choice([5, 6, 7, 12, 13, 47, 48, 65, 130])
        jumps = [f"j{self.choice(['ne', 'b', 's', 'o'])} {end}" for _ in range(count)]
        jumps.insert(self.randint(0, count), self.choice(["", f"je {end}"]))
        return "cmp %r10, %r10\n" + "\n".join(jumps) + f"\nnot %r11; {end}:"

    @form()
    def counted_loops(self):
        verb = self.choice(["loop", "loope", "loopne"])
        count, register = self.randint(1, 20), "%" + self.pick(but=["rcx"])[0]
        return self.choice([
            f"mov ${count}, %ecx; 1: {verb} 1b",
            f"mov ${count}, %ecx; 1: add %rcx, {register}; {verb} 1b",
            f"movabs ${count + (1 << 40)}, %rcx; 1: not {register}; addr32 {verb} 1b",
            f"movabs ${self.choice([0, 1, 1 << 32])}, %rcx; {self.choice(['jrcxz', 'jecxz'])} 1f;"
            f"not {register}; 1:"])

    @form()
    def loops(self):
        return self.repeat(self.randint(2, 9), self.body())

    @form()
    def jumps(self):
        target = self.label()
        return f"{self.transfer('jmp', target)}; ud2; {target}:"

    @form()
    def jump_tables(self):
        """The targets agree in their low bits, as those that clash in a hash table do."""
        end, index, base = self.label(), *self.pick(2)
        cases = [self.label() for _ in range(4)]
        alignment = self.choice([1, 256, 65536]) if self.labels < 60 else 1
        self.apart += [f".text; .balign {alignment}; {case}: add ${n}, %{base}; jmp {end}"
                       for n, case in enumerate(cases)]
        table = self.variable(", ".join(cases))
        return self.repeat(9, f"inc %{index}; and $3, %{index}; lea {table}(%rip), %{base};"
                              f"jmp *(%{base},%{index},8); {end}:")

    @form()
    def calls(self):
        ending, after = self.choice([
            ("ret", ""), ("ret", ""), ("rep ret", ""), ("bnd ret", ""), ("jmp nothing", ""),
            ("ret $24", "lea -24(%rsp), %rsp"), ("ret $0", ""), ("pop %r11; jmp *%r11", "")])
        callee = self.function(f"{self.body()}\n{ending}")
        return f"{self.transfer('call', callee)}; {after}"

    @form()
    def mismatched_returns(self):
        target, register = self.label(), self.register()
        outer = self.function(f"call {self.function('lea 8(%rsp), %rsp; ret')}; ud2")
        return self.choice([
            f"call 1f; 1: pop {register}",
            f"lea {target}(%rip), {register}; push {register}; ret",
            f"call {self.function('addq $2, (%rsp); ret')}; ud2", f"call {outer}",
            f"call {self.function(f'pop {register}; jmp {target}')}; ud2",
            f"call {self.function('call 1f; 1: ret')}",
            f"call {self.function(f'call 1f; 1: pop {register}; ret')}"]) + f"; {target}:"

    @form()
    def deep_returns(self):
        left, top = self.variable(), self.label()
        callee = self.function(f"{top}: decq {left}(%rip); jz 2f; testb $1, {left}(%rip); jz 1f;"
                               f"call {top}; ret; 1: call {top}; inc %r10; 2: ret")
        return f"movq ${self.choice([31, 32, 33, 34, 63, 64, 65, 66, 150])}, {left}(%rip);" \
               f"call {callee}"

    @form()
    def far_transfers(self):
        target = self.label()
        push = f"mov %cs, %eax; push %rax; lea {target}(%rip), %rax; push %rax"
        return self.choice([
            f"{push}; lretq; {target}:",
            f"mov %rsp, %rcx; mov %ss, %eax; push %rax; push %rcx; push $0x283; {push}; iretq;"
            f"{target}:"])

    @form()
    def segments(self):
        segment, register = self.choice(["%fs", "%gs"]), self.register()
        base, index = self.pick(2)
        return self.choice([
            f"add {segment}:{self.randrange(200)}, {register}", f"mov {register}, {segment}:24",
            f"mov $8, %{base}; mov $2, %{index}; xor {register}, {segment}:8(%{base},%{index},8)",
            f"pushq {segment}:8; popq {segment}:32", f"movdqu {segment}:16, %xmm3",
            f"movabs {segment}:40, %rax", f".byte 0x65; lea 8(%{base}), {register}",
            f"mov $16, %esi; lea data(%rip), %rdi; movsq {segment}:(%rsi), %es:(%rdi)",
            f"lea nothing(%rip), {register}; mov {register}, {segment}:48; call *{segment}:48",
            f"lea 1f(%rip), {register}; mov {register}, {segment}:48; jmp *{segment}:48; 1:",
            f"mov {segment}, {self.register(32)}",
            f"lea data+{self.randrange(9) * 8}(%rip), %rsi; mov $ARCH_SET_GS, %edi;"
            "SYSTEM_CALL ARCH_PRCTL",
            "lea data(%rip), %rsi; mov $ARCH_GET_GS, %edi; SYSTEM_CALL ARCH_PRCTL"])

    @form("fsgsbase")
    def segment_bases(self):
        register = self.register()
        return self.choice([
            f"rdgsbase {register}", f"rdfsbase {register}", f"rdgsbase {self.register(32)}",
            f"lea data+{self.randrange(99)}(%rip), {register}; wrgsbase {register};"
            "add %gs:8, %r10"])

    @form()
    def system_calls(self):
        return self.choice(["SYSTEM_CALL GETUID", "SYSTEM_CALL 9999",
                            "mov $-1, %edi; SYSTEM_CALL WRITE"])

    @form()
    def rewritten_code(self):
        register, value = self.register(32), self.getrandbits(31)
        name = self.label()
        text = self.choice([
            f"movl ${value}, 1f-4(%rip); mov $0, {register}; 1:",
            f"addl $77, 1f-4(%rip); mov $0, {register}; 1:",
            f"mov $0, {register}; 1: incl 1b-4(%rip)",
            f"xorb $1, 1f(%rip); 1: jz 2f; not {register}; 2:",
            "xorb $3, 1f+1(%rip); 1: jmp 2f; 2: not %r10",
            "xorw $0x9090 ^ 0xd0f7, 1f(%rip); 1: nop; nop",
            "xorb $0x90 ^ 0xc3, 1f(%rip); 1: nop; not %r11",
            "lea 1f(%rip), %rdi; mov $0xf8, %al; xor 1f(%rip), %al; xor $0xf9, %al; stosb; 1: clc"])
        self.apart.append(f'.section .rwx, "awx"; {name}: {text}; ret')
        return self.repeat(self.randint(1, 4), self.transfer("call", name))

    @form()
    def faults(self):
        """The handler goes on at `resume`."""
        after, register = self.label(), self.register()
        wild = self.choice([0, 8, 1 << 47, 1 << 63, -4096])
        verb = self.choice(["call", "jmp"])
        fault = self.choice([
            "ud2", "int3", "hlt", ".byte 0x06", "int $0x21", "in $0x80, %al", "mov %cr0, %r10",
            ".fill 15, 1, 0x66; nop", f"divq {self.variable()}(%rip)", "movaps data+1(%rip), %xmm1",
            "mov %r10, nothing(%rip)", "popq nothing(%rip)", "incq %gs:-0x70000000",
            *(f"movabs ${wild}, {register}; {text}" for text in [
                f"{verb} *{register}", f"{verb} *({register})", f"push {register}; ret",
                f"push {register}; ret $8", f"add %r11, ({register})",
                f"mov {register}, %rsp; call nothing", f"mov {register}, %rsp; ret",
                f"mov {register}, %rsp; call *{self.variable('nothing')}(%rip)"]),
            self.transfer(verb, "__ehdr_start")])
        # Processors differ in whether a call to an impossible address writes to the stack.
        return f"RESUME_AT {after}; {fault}; ud2; {after}: movq $0, -8(%rsp)"

    @form()
    def repaired_faults(self):
        """The handler unlocks the page, and the instruction runs again."""
        users = [each for each in (Generator.memory, Generator.sse, Generator.vex, Generator.evex,
                                   Generator.vex_with_general_registers) if each.__name__ in FORMS]
        target, saved, register = self.label(), self.variable(), self.register()
        before, place = self.place("page")
        aim = f"lea {target}(%rip), %rax; mov %rax, page(%rip); LOCK_PAGE;"
        return self.choice([
            *(f"LOCK_PAGE; {self.choice(users)(self, 'page')}" for _ in range(3)),
            f"{aim} {before} jmp *{place}; {target}:",
            f"{aim} {before} call *{place}; {target}: pop {register}",
            *(f"mov %rsp, {saved}(%rip); {aim} lea page+{offset}(%rip), %rsp; {text}; {target}:"
              f"mov {saved}(%rip), %rsp" for offset, text in [
                  (0, "ret"), (0, "ret $16"), (0, "popq data(%rip)"), (64, "pushq data(%rip)"),
                  (64, self.choice(["call nothing", f"call *{self.variable('nothing')}(%rip)",
                                    f"lea nothing(%rip), {register}; call *{register}"]))]),
        ]) + "; movb $0, page(%rip)"

    @form(can_be_stepped=False)
    def debug_traps(self):
        after = self.label()
        return f"RESUME_AT {after}; {self.choice(['int1', 'int $3', 'int $4'])}; ud2; {after}:"

    @form(can_be_stepped=False)
    def trap_flag(self):
        """The handler shows the context after each instruction."""
        inside = self.choice([Generator.memory, Generator.jumps, Generator.counted_loops,
                              Generator.mismatched_returns, Generator.strings])(self)
        return (f"pushf; orw $0x100, (%rsp); popf; {inside}\n"
                "pushf; mov (%rsp), %r10; andw $~0x100, (%rsp); popf")


def generate(folder, seed, names, count):
    """The path of a new program."""
    generator = Generator(seed)
    vectors = 512 if "avx512f" in FEATURES else 256 if "avx2" in FEATURES else 128
    (folder / "forms.s").write_text(f"VECTOR_BITS = {vectors}\n" +
                                    (PROGRAMS / "forms.s").read_text() +
                                    generator.source(names, count) +
                                    f'.data; output_path: .asciz "{folder}/states"\n')
    subprocess.run(["as", "-g", "-o", "forms.o", "forms.s"], cwd=folder, check=True)
    subprocess.run(["ld", "--no-warn-rwx-segments", "-znoexecstack", "--build-id", "-oforms",
                    "forms.o", f"-Ttext-segment={generator.choice(BASES):#x}"],
                   cwd=folder, check=True)
    return folder / "forms"


def take_states(folder):
    """What the program wrote, as a list of each state's words by name."""
    output = (folder / "states").read_bytes()
    (folder / "states").unlink()
    state = ["rip", *REGISTERS, "flags", "rsp", *(f"{8 * n - 128}(%rsp)" for n in range(17))]
    context = ["signal", "code", "address", *REGISTERS[7:], "rdi", "rsi", "rbp", "rbx", "rdx",
               "rax", "rcx", "rsp", "rip", "flags", "selectors", "error", "trap"]
    words, found = [word for word, in struct.iter_unpack("Q", output)], []
    start = 0
    while start < len(words):
        count = words[start]
        names = context if count == len(context) else state
        found.append({names[n] if n < len(names) else f"data+{8 * (n - len(names))}": hex(word)
                      for n, word in enumerate(words[start + 1:start + 1 + count])})
        start += 1 + count
    return found
