"""Writes perf.data files, and asks Linux's perf what it finds in them."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from .bundle import CPU_INFO, tar
from .machine import PERF_RECORD_MISC_SWITCH_OUT, SWITCH
from .stream import Clock

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 2, 3, 4, 7, 9, 10, 11, 12
TASK_SWITCH, CPU_SWITCH = 14, 15
ATTR, BUILD_ID, ROUND, AUXTRACE_INFO, AUXTRACE, FEATURE = 64, 67, 68, 70, 71, 80
COMPRESSED, COMPRESSED2 = 81, 83
IP, TID, TIME, CPU, IDENTIFIER = 1, 2, 4, 128, 1 << 16
KERNEL, USER, EXEC, HAS_BUILD_ID, HAS_ID_SIZE = 1, 2, 1 << 13, 1 << 14, 1 << 15
CYC_BIT, MTC_BIT, TSC_BIT, NORETCOMP_BIT, BRANCH_BIT = 2, 0x200, 0x400, 0x800, 0x2000
PT_PMU, PT_ID, CYCLES_ID = 8, 1, 2
NO_ID = 2**32 - 1


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _text(text):
    return padded(text.encode() + b"\0")


def _string(text):
    return struct.pack("<I", len(_text(text))) + _text(text)


def _code_segment(data, load_address):
    """The address, length and file offset of the pages that an ELF file's code is in."""
    start, = struct.unpack_from("<Q", data, 32)
    count, = struct.unpack_from("<H", data, 56)
    loads = [each for each in struct.iter_unpack("<IIQQQQQQ", data[start:start + 56 * count])
             if each[0] == 1]
    _, _, offset, address, _, size, _, _ = next(each for each in loads if each[1] & 1)
    slack = offset % 4096
    return load_address + address - loads[0][3] - slack, size + slack + 4095 & ~4095, offset - slack


class PerfData:
    """A recording. Each method adds records, at the clock's time unless they are given a `tsc`.

    per_cpu      one buffer for each CPU, and records with a time; else one for each thread
    whole_system as with `perf record -a`
    beside       the side-band comes from a `cycles` event with a shorter sample id
    """

    def __init__(self, clock=None, *, per_cpu=False, whole_system=False, snapshot=False,
                 kernel=False, beside=False, timed=True, mtc_period=None):
        self.clock = clock or Clock()
        self.per_cpu, self.whole_system = per_cpu or whole_system, whole_system
        self.snapshot, self.kernel, self.beside = snapshot, kernel, beside
        self.config = 1 | BRANCH_BIT | TSC_BIT * timed
        if mtc_period is not None:
            self.config |= MTC_BIT | CYC_BIT | mtc_period << 14
        self.ctc_ratio = (0, 0) if mtc_period is None else (100, 2)
        self.time_zero, self.tsc_top = Clock.ZERO, 0
        self.cpu_wide_switches = whole_system
        self.filter = ""
        self.host, self.release = "ci-7", "6.1.0"
        self.records = []
        self.binaries = {}
        self.build_ids = {}
        self._positions = {}

    def add(self, kind, body, pid, tid, *, misc=0, cpu=0, tsc=None, time=None):
        """A record of the kernel's. A `time` of 0 is how perf makes one up."""
        if time is None:
            time = Clock.nanoseconds(tsc or self.clock.tsc)
        sample_id = struct.pack("<IIQ", pid, tid, time)
        if self.beside and time and kind in (MMAP2, COMM, FORK):
            sample_id += struct.pack("<Q", CYCLES_ID)
        else:
            sample_id += struct.pack("<QQ", cpu, PT_ID if time else 0)
        self.records.append(record(kind, body + sample_id, misc))

    def name(self, thread, name, is_exec=False, **when):
        self.add(COMM, struct.pack("<II", thread.pid, thread.tid) + _text(name), thread.pid,
                 thread.tid, misc=EXEC * is_exec, **when)

    def map(self, thread, program, inline_id=False, **when):
        self.map_file(thread, f"/opt/app/{program.name}", program.data, program.load_address,
                      program.build_id, inline_id, **when)

    def map_file(self, thread, path, data, load_address, build_id, inline_id=False, **when):
        self.binaries[path[1:]] = data
        identity = bytes(24)
        if inline_id:
            identity = struct.pack("<B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        elif build_id:
            self.build_ids[path] = (USER, build_id)
        body = struct.pack("<IIQQQ24sII", thread.pid, thread.tid,
                           *_code_segment(data, load_address), identity, 5, 2)
        self.add(MMAP2, body + _text(path), thread.pid, thread.tid,
                 misc=USER | HAS_BUILD_ID * inline_id, **when)

    def map_kernel(self, program):
        address, length, _ = _code_segment(program.data, program.load_address)
        self.binaries["vmlinux"] = program.data
        self.build_ids["[kernel.kallsyms]"] = (KERNEL, program.build_id)
        body = struct.pack("<IIQQQ", NO_ID, 0, address, length, address)
        self.add(MMAP, body + _text("[kernel.kallsyms]_text"), NO_ID, 0, misc=KERNEL, time=0)

    def start(self, thread, **options):
        """An exec of the thread's programs."""
        self.name(thread, thread.programs[0].name, is_exec=True)
        for program in thread.programs:
            self.map(thread, program, **options)

    def fork(self, parent, child, kind=FORK, **when):
        body = struct.pack("<IIIIQ", child.pid, parent.pid, child.tid, parent.tid,
                           Clock.nanoseconds(self.clock.tsc))
        self.add(kind, body, parent.pid, parent.tid, **when)

    def switch(self, pid, tid, cpu, out, other=(0, 0), **when):
        kind = CPU_SWITCH if self.cpu_wide_switches else TASK_SWITCH
        self.add(kind, struct.pack("<II", *other) if self.cpu_wide_switches else b"", pid, tid,
                 misc=PERF_RECORD_MISC_SWITCH_OUT * out, cpu=cpu, **when)

    def packets(self, data, tid, cpu=NO_ID, *, position=None, truncated=False):
        """One chunk. Without a `position`, it follows the buffer's last."""
        buffer = cpu if self.per_cpu else tid
        position = self._positions.get(buffer, 0) if position is None else position
        self._positions[buffer] = position + len(data)
        if not self.snapshot:
            self.add(AUX, struct.pack("<QQQ", position, len(data), truncated), tid, tid,
                     cpu=cpu if self.per_cpu else 0)
        fields = struct.pack("<QQQIIII", len(padded(data)), position, self.tsc_top + self.clock.tsc,
                             list(self._positions).index(buffer),
                             NO_ID if self.whole_system else tid, cpu, 0)
        self.records.append(record(AUXTRACE, fields) + padded(data))

    def add_machine(self, machine, tid, chunk_bytes=997):
        """A Machine's switches, one CPU after the other, and then its packets in chunks."""
        for cpu, switches in machine.switches.items():
            turns = [fields[1:2] + fields[5:] for fields in SWITCH.iter_unpack(switches)]
            for misc, pid, task, time in turns:
                self.switch(pid, task, cpu, bool(misc), time=time)
        data = {cpu: stream.data() for cpu, stream in machine.streams.items()}
        for at in range(0, max(map(len, data.values())), chunk_bytes):
            for cpu in data:
                if data[cpu][at:]:
                    self.packets(data[cpu][at:at + chunk_bytes], tid, cpu)

    def _events(self):
        def attr(kind, config, sample_type):
            exclude_kernel, sample_id_all, context_switch = 1 << 5, 1 << 18, 1 << 26
            flags = exclude_kernel * (not self.kernel) | sample_id_all | context_switch
            return struct.pack("<IIQQQQQ80x", kind, 128, config, 1, sample_type, 4, flags)

        events = {PT_ID: attr(PT_PMU, self.config, IP | TID | TIME | CPU | IDENTIFIER)}
        if self.beside:
            events[CYCLES_ID] = attr(0, 0, IP | TID | TIME | IDENTIFIER)
        return events

    def _settings(self):
        switches = self.per_cpu * (3 if self.cpu_wide_switches else 2)
        return record(AUXTRACE_INFO, struct.pack(
            "<18Q", 1, PT_PMU, Clock.SHIFT, Clock.MULT, self.time_zero, 1, TSC_BIT, NORETCOMP_BIT,
            switches, self.snapshot, self.per_cpu, MTC_BIT, 0x3c000, *self.ctc_ratio, CYC_BIT, 24,
            len(self.filter)) + (_text(self.filter) if self.filter else b""))

    def _build_ids(self, kind):
        return b"".join(
            record(kind, struct.pack("<I20sB3x", NO_ID, bytes.fromhex(build_id), len(build_id) // 2)
                   + _text(path), mode | HAS_ID_SIZE)
            for path, (mode, build_id) in self.build_ids.items())

    def _features(self):
        return {3: _string(self.host), 4: _string(self.release), 6: _string("x86_64"),
                9: _string(",".join(map(str, CPU_INFO.values()))),
                11: struct.pack("<I", 2) + _string("perf") + _string("record"),
                18: bytes(8)}  # an empty index of the trace data, which `perf archive` looks for

    def _data(self, compression):
        records = self.records
        if compression:
            plain = b"".join(each for each in records if each[0] != AUXTRACE)
            packed = subprocess.run(["zstd", "-c"], input=plain, capture_output=True).stdout
            pieces = [packed[at:at + 101] for at in range(0, len(packed), 101)]
            if compression == COMPRESSED2:
                pieces = [struct.pack("<Q", len(piece)) + padded(piece) for piece in pieces]
            records = [record(compression, piece) for piece in pieces]
            records += [each for each in self.records if each[0] == AUXTRACE]
        return b"".join([self._settings(), *records, record(ROUND)])

    def file(self, compression=None):
        """`compression` is COMPRESSED or COMPRESSED2."""
        events, data = self._events(), self._data(compression)
        features = {2: self._build_ids(0), **self._features()}
        ids = struct.pack(f"<{len(events)}Q", *events)
        table = b"".join(attr + struct.pack("<QQ", 104 + 8 * i, 8)
                         for i, attr in enumerate(events.values()))
        data_at = 104 + len(ids) + len(table)
        at, sections = data_at + len(data) + 16 * len(features), b""
        for feature in features.values():
            sections += struct.pack("<QQ", at, len(feature))
            at += len(feature)
        header = struct.pack("<8s6Q16xQ24x", b"PERFILE2", 104, 144, 104 + len(ids), len(table),
                             data_at, len(data), sum(1 << bit for bit in features))
        return b"".join([header, ids, table, data, sections, *features.values()])

    def pipe(self, compression=None):
        return b"".join([
            struct.pack("<8sQ", b"PERFILE2", 16),
            *(record(ATTR, attr + struct.pack("<Q", number))
              for number, attr in self._events().items()),
            *(record(FEATURE, struct.pack("<Q", bit) + padded(feature))
              for bit, feature in self._features().items()),
            self._build_ids(BUILD_ID), self._data(compression)])

    def tar(self, data=None):
        """The file, and its binaries as a symfs tree."""
        return tar({"perf.data": data or self.file(), **self.binaries})

    def decoded_by_perf(self):
        """Each thread's instruction addresses, by tid."""
        with tempfile.TemporaryDirectory() as folder:
            for path, data in {"perf.data": self.file(), **self.binaries}.items():
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_bytes(data)
            text = subprocess.run(
                ["perf", "script", "-i", "perf.data", "--symfs", folder, "--itrace=i1ie",
                 "-F", "tid,ip"], cwd=folder, env={"HOME": folder, "PATH": "/usr/bin:/bin"},
                stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout
        assert "error" not in text, re.findall(".*error.*", text)[:5]
        threads = {}
        for tid, address in map(str.split, text.splitlines()):
            threads.setdefault(int(tid), []).append(int(address, 16))
        return threads


def of_thread(thread, **options):
    """A per-thread recording of a Thread that has run."""
    perf = PerfData(timed=thread.stream.timed, **options)
    perf.start(thread)
    perf.clock = thread.stream.clock
    perf.packets(thread.stream.data(), thread.tid)
    return perf
