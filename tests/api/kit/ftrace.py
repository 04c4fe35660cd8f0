"""Ring-buffer pages and tracefs folders whose contents are known.

    fs = Tracefs(comms={7: "init"})
    tick = fs.define("tick", ["int n", "char who[8]"], '"n=%d who=%s", REC->n, REC->who')
    fs.buffer(cpu=0).add(1000, tick(pid=7, n=1, who="me"))
    trace = api.upload(fs.tar())
"""

import io
import re
import tarfile

PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
DELTA_BITS = 27
MISSED_EVENTS, MISSED_STORED = 1 << 31, 1 << 30
COMMON = ["unsigned short common_type", "unsigned char common_flags",
          "unsigned char common_preempt_count", "int common_pid"]
SIZES = {"char": 1, "bool": 1, "u8": 1, "s8": 1, "short": 2, "u16": 2, "s16": 2, "int": 4, "u32": 4,
         "s32": 4, "pid_t": 4, "long long": 8, "u64": 8, "s64": 8}


class Field:
    """A declaration such as "u64 n", "char comm[16]", "char buf[]" or "__data_loc char[] path"."""

    def __init__(self, declaration, after, long_size):
        self.declaration = declaration
        kind, self.name, count = re.fullmatch(r"(.*?) ?(\w+)(?:\[(\d*)\])?", declaration).groups()
        self.location = kind.split()[0] if kind.startswith("__") else None
        base = re.sub(r"__\w+_loc |unsigned |const |\[\]", "", kind)
        self.item_size = long_size if "*" in base or base == "long" else SIZES[base]
        self.signed = not re.search(r"unsigned|\bu\d|\*|bool", kind)
        alignment = 4 if self.location else self.item_size
        self.size = alignment * (1 if count is None else int(count or 0))
        self.offset = -(-after // alignment) * alignment

    def encode(self, value, order):
        if isinstance(value, str):
            return value.encode() + b"\0"
        if isinstance(value, bytes):
            return value
        items = value if isinstance(value, list) else [value]
        return b"".join(n.to_bytes(self.item_size, order, signed=n < 0) for n in items)


class Format:
    """A type of event. Call it with the values of its fields to get a record's bytes."""

    def __init__(self, fs, system, name, number, declarations, print_format):
        self.system, self.name, self.id, self.print_format = system, name, number, print_format
        self.order, self.fields, self.size = fs.order, [], 0
        for declaration in COMMON + declarations:
            self.fields.append(Field(declaration, self.size, fs.long_size))
            self.size = self.fields[-1].offset + self.fields[-1].size

    def text(self):
        lines = [f"\tfield:{f.declaration};\toffset:{f.offset};\tsize:{f.size};"
                 f"\tsigned:{f.signed:d};\n" for f in self.fields]
        return (f"name: {self.name}\nID: {self.id}\nformat:\n{''.join(lines[:4])}\n"
                f"{''.join(lines[4:])}\nprint fmt: {self.print_format}\n")

    def __call__(self, pid=0, /, **values):
        """`pid` is the task's, unless the event has a field of that name: then give it first."""
        if all(field.name != "pid" for field in self.fields):
            pid = values.pop("pid", pid)
        values = {"common_type": self.id, "common_pid": pid, **values}
        record = bytearray(self.size)
        for field in self.fields:
            data = field.encode(values.pop(field.name, b""), self.order)
            if field.location:
                origin = field.offset + 4 if field.location == "__rel_loc" else 0
                where = len(data) << 16 | len(record) - origin
                record += data
                data = where.to_bytes(4, self.order)
            data = data[:field.size or None]
            record[field.offset:field.offset + len(data)] = data
        assert not values, f"{self.name} has no such fields: {values}"
        return bytes(record) + bytes(-len(record) % 4)


class Buffer:
    """One CPU's ring buffer."""

    def __init__(self, fs):
        self.fs, self.pages, self.time, self.overruns = fs, [], 0, 0

    def _words(self, kind, delta, *rest):
        header = kind << DELTA_BITS | delta if self.fs.order == "big" else delta << 5 | kind
        return b"".join(word.to_bytes(4, self.fs.order) for word in (header, *rest))

    def _time(self, kind, value):
        return self._words(kind, value % (1 << DELTA_BITS), (value >> DELTA_BITS) % (1 << 32))

    def new_page(self, time, lost=None):
        """`lost` counts the events missed before it; True says only that there were some."""
        self.pages.append((time, lost, bytearray()))
        self.time = time

    def raw(self, data):
        self.pages[-1][2].extend(data)

    def _make_room(self, time, size):
        if not self.pages or len(self.pages[-1][2]) + size + 40 > self.fs.page_size:
            self.new_page(time)

    def add(self, time, record, absolute=False):
        self._make_room(time, len(record))
        delta, self.time = time - self.time, time
        if absolute or delta < 0:
            self.raw(self._time(TIME_STAMP, time))
            delta = 0
        elif delta >> DELTA_BITS:
            self.raw(self._time(TIME_EXTEND, delta))
            delta = 0
        is_short = len(record) <= 4 * 28
        self.raw(self._words(len(record) // 4, delta) if is_short
                 else self._words(0, delta, len(record) + 4))
        self.raw(record)

    def discard(self, size=12):
        """Leaves what a filter leaves of an event."""
        self._make_room(self.time, size)
        self.raw(self._words(PADDING, 1, size) + bytes(size - 4))

    def bytes(self):
        return b"".join(self._page(*page) for page in self.pages)

    def _page(self, time, lost, data):
        order, long_size = self.fs.order, self.fs.long_size
        commit = len(data) | (MISSED_EVENTS if lost else 0)
        if lost and lost is not True:
            commit |= MISSED_STORED
            data = data + lost.to_bytes(long_size, order)
        page = time.to_bytes(8, order) + commit.to_bytes(long_size, order) + data
        return page.ljust(self.fs.page_size, b"\0")


class Tracefs:
    """`symbols` and `strings` (printk_formats) are by address. `extra` adds or replaces files."""

    def __init__(self, order="little", long_size=8, page_size=4096, tracer="nop", comms=None,
                 symbols=None, strings=None):
        self.order, self.long_size, self.page_size = order, long_size, page_size
        self.tracer = tracer
        self.comms, self.symbols, self.strings = comms or {}, symbols or {}, strings or {}
        self.formats, self.buffers, self.extra = [], {}, {}

    def define(self, name, fields, print_format='""', system="test", number=None):
        number = number or 300 + len(self.formats)
        self.formats.append(Format(self, system, name, number, fields, print_format))
        return self.formats[-1]

    def buffer(self, cpu=0, instance=""):
        return self.buffers.setdefault((instance, cpu), Buffer(self))

    def header_page(self):
        start = 8 + self.long_size
        room = self.page_size - start
        return ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_size};\tsigned:1;\n"
                "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                f"\tfield: char data;\toffset:{start};\tsize:{room};\tsigned:1;\n")

    def files(self):
        """Each file's bytes, by path. An `extra` of None leaves a file out."""
        files = {
            "events/header_page": self.header_page(),
            "saved_cmdlines": "".join(f"{pid} {comm}\n" for pid, comm in self.comms.items()),
            "kallsyms": "".join(f"{at:016x} T {name}\n"
                                for at, name in sorted(self.symbols.items())),
            "printk_formats": "".join(f'{at:#x} : "{text}"\n' for at, text in self.strings.items()),
        }
        files.update({f"events/{f.system}/{f.name}/format": f.text() for f in self.formats})
        for (instance, cpu), buffer in self.buffers.items():
            top = f"instances/{instance}/" if instance else ""
            files[f"{top}current_tracer"] = f"{self.tracer}\n"
            files[f"{top}trace_clock"] = "[local] global counter\n"
            files[f"{top}per_cpu/cpu{cpu}/trace_pipe_raw"] = buffer.bytes()
            files[f"{top}per_cpu/cpu{cpu}/stats"] = f"entries: 0\noverrun: {buffer.overruns}\n"
        return {path: data.encode() if isinstance(data, str) else data
                for path, data in {**files, **self.extra}.items() if data is not None}

    def tar(self, top="tracing/"):
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as archive:
            for path, data in self.files().items():
                member = tarfile.TarInfo(top + path)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return out.getvalue()


def small_tracefs(**options):
    """Ten ticks, 1 ms apart, that take turns on two CPUs."""
    fs = Tracefs(comms={7: "init"}, **options)
    tick = fs.define("tick", ["int n", "char who[8]"], '"n=%d who=%s", REC->n, REC->who')
    for n in range(10):
        fs.buffer(n % 2).add(1_000_000 * (n + 1), tick(7, n=n, who="me"))
    return fs
