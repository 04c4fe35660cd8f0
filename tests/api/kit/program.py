"""Small x86 programs: built by gcc, and read back by binutils rather than by the product."""

import copy
import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

KERNEL_ADDRESS = 0xffffffff81000000
LINK_FLAGS = {
    "static": ["-static", "-no-pie"],
    "pie": ["-pie"],
    "shared": ["-shared"],
    "kernel": ["-static", "-no-pie", f"-Wl,-Ttext-segment={KERNEL_ADDRESS:#x}"],
}
LOAD_ADDRESSES = {"pie": 0x555555554000, "shared": 0x7ffff7f00000}

# `FUNCTION name` starts a global function, and `END name` gives it its size.
MACROS = r"""
.macro FUNCTION name
.globl \name
.type \name, @function
\name:
.endm
.macro END name
.size \name, . - \name
.endm
"""

KINDS = [
    (r"call", "call"),
    (r"ret", "return"),
    (r"jmp", "jump"),
    (r"j|loop", "conditional-jump"),
    (r"syscall|sysenter|int\b|int3|lcall", "far-call"),
    (r"iret|sysret|sysexit|lret", "far-return"),
    (r"ljmp", "far-jump"),
    (r"ptwrite", "ptwrite"),
]


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    kind: str  # as the API spells it
    target: int | None  # of a direct branch
    module: str
    function: str
    offset: int
    line: int | None
    hint: str  # the comment on its source line


class Program:
    """An ELF file at a load address: `instructions` by address, and `symbols` by name."""

    def __init__(self, path, source, bits):
        self.name = path.name
        self.data = path.read_bytes()
        self.bits = bits
        headers = _output("readelf", "-lnW", path)
        self.load_address = int(re.search(r"LOAD +\S+ (\S+)", headers)[1], 16)
        self.bias = 0
        build_id = re.search(r"Build ID: (\w+)", headers)
        self.build_id = build_id and build_id[1]
        self.symbols = {name: int(address, 16) for address, name
                        in re.findall(r"^(\w+) \w (\S+)$", _output("nm", path), re.M)}
        self.instructions = {each.address: each for each in _disassemble(path, source)}

    def at(self, load_address):
        """The same file, loaded somewhere else."""
        shift = load_address - self.load_address
        moved = copy.copy(self)
        moved.load_address = load_address
        moved.bias = self.bias + shift
        moved.symbols = {name: address + shift for name, address in self.symbols.items()}
        moved.instructions = {
            address + shift: replace(each, address=address + shift,
                                     target=None if each.target is None else each.target + shift)
            for address, each in self.instructions.items()}
        return moved


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _disassemble(path, source):
    hints = [text.partition("#")[2].strip() for text in source.split("\n")]
    function, start, line = None, 0, None
    for text in _output("objdump", "-dlz", "--insn-width=15", path).splitlines():
        if match := re.fullmatch(r"(\w+) <(.+)>:", text):
            function, start, line = match[2], int(match[1], 16), None
        elif match := re.match(r"/\S+:(\d+)", text):
            line = int(match[1])
        elif match := re.match(r" *(\w+):\t(.+)\t(?:bnd |notrack |repz (?=ret))?(\S+) *(.*)", text):
            address, mnemonic = int(match[1], 16), match[3]
            kind = next((kind for form, kind in KINDS if re.match(form, mnemonic)), "other")
            target = re.match(r"(\w+) <", match[4])
            yield Instruction(address, len(match[2].split()), mnemonic, kind,
                              int(target[1], 16) if target else None, path.name, function,
                              address - start, line, hints[line - 1] if line else "")


@functools.cache
def assemble(source, name="program", *, bits=64, link="static", libraries=(), flags=(),
             language="s"):
    """Builds a Program with line information, whose source file is /src/NAME.LANGUAGE.

    `link` is a key of LINK_FLAGS, `libraries` a tuple of shared Programs, and `flags` a tuple of
    more arguments for gcc. There is no C library.
    """
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "macros.inc").write_text(MACROS)
        (folder / f"{name}.{language}").write_text(
            f'.include "macros.inc"; {source}' if language == "s" else source)
        for library in libraries:
            (folder / library.name).write_bytes(library.data)
        subprocess.run(["gcc", f"-m{bits}", "-g", "-nostdlib", f"-fdebug-prefix-map={folder}=/src",
                        "-Wl,--build-id,-z,now,-z,noexecstack", *LINK_FLAGS[link], *flags,
                        "-o", name, f"{name}.{language}", *(each.name for each in libraries)],
                       cwd=folder, check=True)
        program = Program(folder / name, source, bits)
    if link in LOAD_ADDRESSES:
        return program.at(LOAD_ADDRESSES[link] % (1 << bits))
    return program
