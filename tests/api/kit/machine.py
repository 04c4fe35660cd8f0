"""Threads that take turns on traced CPUs, with the context-switch records that Linux writes."""

import collections
import contextlib
import struct

from .bundle import empty_bundle
from .stream import Clock, Stream

PERF_RECORD_LOST = 2
PERF_RECORD_SWITCH_CPU_WIDE = 15
PERF_RECORD_MISC_SWITCH_OUT = 0x2000
TICKS_PER_SWITCH = 1000

SWITCH = struct.Struct("<IHHIIIIQ")


def switch_pids(records):
    """The pid in each record of a file that holds only switches."""
    return [fields[5] for fields in SWITCH.iter_unpack(records)]


class Machine:
    """Keywords are those of Stream. `cpus[tid]` is where each of a thread's instructions ran."""

    def __init__(self, **options):
        self.clock = Clock()
        self.streams = collections.defaultdict(
            lambda: Stream(timed=True, clock=self.clock, **options))
        self.switches = collections.defaultdict(bytes)
        self.cpus = collections.defaultdict(list)

    def _pass_time(self):
        self.clock.tsc += TICKS_PER_SWITCH
        return Clock.nanoseconds(self.clock.tsc)

    def _switch(self, thread, cpu, misc):
        self.switches[cpu] += SWITCH.pack(PERF_RECORD_SWITCH_CPU_WIDE, misc, SWITCH.size, 0, 0,
                                          thread.pid, thread.tid, self._pass_time())

    @contextlib.contextmanager
    def turn(self, thread, cpu):
        self._switch(thread, cpu, 0)
        self._pass_time()
        yield
        self._switch(thread, cpu, PERF_RECORD_MISC_SWITCH_OUT)

    def run(self, thread, cpu, count, psb=False):
        """Gives a thread one turn. With `psb` the turn starts a segment, as LLDB needs."""
        with self.turn(thread, cpu):
            thread.stream = self.streams[cpu]
            if psb:
                thread.stream.psb()
            before = len(thread.addresses)
            thread.run(count)
            self.cpus[thread.tid] += [cpu] * (len(thread.addresses) - before)

    def run_with_records_lost(self, thread, cpu, count):
        """A turn whose two switch records did not fit the kernel's buffer."""
        kept = self.switches[cpu]
        self.run(thread, cpu, count)
        self.switches[cpu] = kept + struct.pack("<IHHQQIIQ", PERF_RECORD_LOST, 0, 40, 0, 2, 0, 0,
                                                self._pass_time())

    def bundle(self, *threads):
        """A per-CPU bundle whose description lists these threads."""
        bundle = empty_bundle()
        for thread in threads:
            bundle.add_thread(thread)
        for cpu, stream in sorted(self.streams.items()):
            bundle.add_cpu(cpu, stream.data(), self.switches[cpu])
        return bundle
