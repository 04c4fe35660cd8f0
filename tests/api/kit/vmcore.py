"""Dumps of a toy kernel, programs/kernel.c, whose contents are known.

    kernel = ToyKernel(tmp_path, head=2, commit=0)
    trace = api.upload(kernel.vmcore())
    assert [event["fields"]["n"] for event in trace.json("/events")["events"]] == kernel.ticks
"""

import os
import struct
import subprocess

from .daemon import ROOT
from .ftrace import Tracefs

IMAGE_START, LINKED_AT = 0xffffffff80000000, 0xffffffff81000000
KASLR_OFFSET, PHYS_BASE = 0x600000, 0x200000
RELEASE = "6.1.0-toy"
PANIC = "Kernel panic - not syncing: on purpose"
READER = 4  # the number of the reader's page
TICKS_A_PAGE, TICK_BYTES = 3, 24


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def flatten(dump, piece_bytes=5000):
    """As `makedumpfile -F` writes it, though from the last piece to the first."""
    header = b"makedumpfile".ljust(16, b"\0") + struct.pack(">qq", 1, 1)
    pieces = [(at, dump[at:at + piece_bytes]) for at in range(0, len(dump), piece_bytes)]
    return (header.ljust(4096, b"\0")
            + b"".join(struct.pack(">qq", at, len(data)) + data for at, data in reversed(pieces))
            + struct.pack(">qq", -1, -1))


class ToyKernel:
    """`head` and `commit` are pages of the ring. `consumed` ticks of the reader's page were read.

    `defines` replace the macros that programs/kernel.c expects.
    """

    def __init__(self, folder, head=2, commit=1, consumed=0, dwarf=5, **defines):
        self.folder, self.build_id = folder, os.urandom(20).hex()
        defines = {"HEAD": head, "HEAD_MARK": 1, "COMMIT": commit, "AFTER_THIRD": 3,
                   "READ": consumed * TICK_BYTES, "READ_STAMP": self._time(max(consumed - 1, 0)),
                   "LAST_FIELD_LINK": "&class.fields", "LAST_WORDS": f'"{PANIC}"', **defines}
        run("gcc", "-c", f"-gdwarf-{dwarf}", "-gbtf", "-fno-pic",
            *(f"-D{name}={value}" for name, value in defines.items()),
            "-o", folder / "kernel.o", ROOT / "tests/api/programs/kernel.c")
        self.vmlinux = self._link("vmlinux", LINKED_AT).read_bytes()
        self.base = LINKED_AT + KASLR_OFFSET
        running = self._link("running", self.base)
        run("objcopy", "-Obinary", "-j.data", f"--dump-section=.BTF={folder}/btf", running,
            folder / "image")
        self.image = bytearray((folder / "image").read_bytes())
        self.image += bytes(-len(self.image) % 4096)
        self.symbols = {name: int(address, 16)
                        for address, _, name in map(str.split, run("nm", running).splitlines())}
        btf = (folder / "btf").read_bytes()
        self.poke("__start_BTF", btf)
        self.symbols["__stop_BTF"] = self.symbols["__start_BTF"] + len(btf)
        self._fill_ring(head, commit, consumed)

    def _link(self, name, address):
        script = self.folder / "script"
        script.write_text(f"SECTIONS {{ .data {address:#x} : {{ *(.data .rodata* .bss) }}"
                          ".note.gnu.build-id : { *(.note.gnu.build-id) } }")
        run("ld", "-T", script, f"--build-id=0x{self.build_id}", "-o", self.folder / name,
            self.folder / "kernel.o")
        return self.folder / name

    @staticmethod
    def _time(tick):
        return 1000 * (tick + 1)

    def _fill_ring(self, head, commit, consumed):
        """Every page has ticks, though those past the commit page are stale."""
        fs = Tracefs()
        self.tick = fs.define("tick", ["int n", "char who[8]"], '"n=%d who=%s", REC->n, REC->who')
        order = [READER] + [(head + step) % READER for step in range(READER)]
        for position, page in enumerate(order):
            buffer = fs.buffer(page)
            for n in range(position * TICKS_A_PAGE, (position + 1) * TICKS_A_PAGE):
                buffer.add(self._time(n), self.tick(7, n=n, who="me"))
            self.poke("pages", buffer.bytes(), 4096 * page)
        self.ticks = list(range(consumed, (order.index(commit) + 1) * TICKS_A_PAGE))

    def poke(self, symbol, data, offset=0):
        at = self.symbols[symbol] - self.base + offset
        self.image[at:at + len(data)] = data

    def _write_kallsyms(self, encoding):
        """Each byte is a token that stands for itself."""
        symbols = sorted(self.symbols.items(), key=lambda item: item[1])
        table = self.symbols["kallsyms_offsets"]
        entry = {"absolute-percpu": lambda number, address: self.base - 1 - address,
                 "from-base": lambda number, address: address - self.base,
                 "from-itself": lambda number, address: address - table - 4 * number}[encoding]
        self.poke("kallsyms_offsets", b"".join(struct.pack("<i", entry(number, address))
                                               for number, (_, address) in enumerate(symbols)))
        self.poke("kallsyms_names", b"".join(bytes([len(name) + 1]) + b"D" + name.encode()
                                             for name, _ in symbols))
        self.poke("kallsyms_token_table", b"".join(bytes([byte, 0]) for byte in range(256)))
        self.poke("kallsyms_token_index", struct.pack("<256H", *range(0, 512, 2)))
        self.poke("kallsyms_num_syms", struct.pack("<I", len(symbols)))
        self.poke("kallsyms_relative_base", struct.pack("<Q", self.base))

    def _vmcoreinfo(self, has_kallsyms, has_build_id):
        named = [name for name in self.symbols
                 if name in ("_stext", "init_uts_ns", "prb")
                 or has_kallsyms and name.startswith("kallsyms_")]
        lines = [f"OSRELEASE={RELEASE}", "PAGESIZE=4096", f"KERNELOFFSET={KASLR_OFFSET:x}",
                 f"NUMBER(phys_base)={PHYS_BASE}", f"NUMBER(KERNEL_IMAGE_SIZE)={1 << 30}",
                 *[f"BUILD-ID={self.build_id}"] * has_build_id,
                 *(f"SYMBOL({name})={self.symbols[name]:x}" for name in named)]
        return "".join(line + "\n" for line in lines).encode()

    def vmcore(self, kallsyms="absolute-percpu", has_build_id=True, without=None,
               note=b"VMCOREINFO"):
        """An ELF dump. `without` is the address of a page to leave out."""
        if kallsyms:
            self._write_kallsyms(kallsyms)
        info = self._vmcoreinfo(bool(kallsyms), has_build_id)
        notes = struct.pack("<III12s", len(note) + 1, len(info), 0, note) + info
        notes += bytes(-len(info) % 4)
        offsets = [at for at in range(0, len(self.image), 4096) if self.base + at != without]
        segments = [struct.pack("<IIQQQQQQ", 4, 0, 2048, 0, 0, len(notes), len(notes), 0)]
        segments += [struct.pack("<IIQQQQQQ", 1, 7, 4096 + at, self.base + at,
                                 self.base + at - IMAGE_START + PHYS_BASE, 4096, 4096, 0)
                     for at in offsets]
        header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                             len(segments), 0, 0, 0)
        headers = header + b"".join(segments)
        return headers.ljust(2048, b"\0") + notes.ljust(2048, b"\0") + self.image
