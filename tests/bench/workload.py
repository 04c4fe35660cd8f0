"""A bundle to measure, and the costly steps that several measurements share."""

import contextlib
import functools
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kit

BASELINE = kit.ROOT / "build/tests/libipt_baseline"
RUNS = 3


def build():
    commands = [["deploy/install-deps", "build", "test"]]
    commands += [["deploy/build", "build", target, "-DTD_TESTS=ON"]
                 for target in ("tracedepot", "libipt_baseline")]
    for command in commands:
        subprocess.run(command, cwd=kit.ROOT, stdout=sys.stderr, check=True)


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


@contextlib.contextmanager
def empty_daemon(*flags):
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(kit.Daemon(Path(folder), *flags)) as daemon:
            daemon.start()
            yield daemon


def code_sections(path, load_address):
    """The baseline's arguments for an ELF file's executable segments."""
    headers = subprocess.check_output(["readelf", "-lW", path], text=True)
    segments = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ (...)", headers)
    bias = int(str(load_address), 0) - int(segments[0][1], 16)
    return [word for offset, address, size, flags in segments if "E" in flags
            for word in (path, offset, size, hex((int(address, 16) + bias) % 2**64))]


class Workload(contextlib.ExitStack):
    """Leaving it removes its files and stops its daemon."""

    def __init__(self, bundle):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        bundle.write(self.folder)
        self.archive = bundle.tar()
        self.processes = bundle.description.get("processes") or []
        self.cpus = bundle.description.get("cpus") or []
        self.kernel = bundle.description.get("kernel")

    def _code(self, processes):
        if self.kernel:
            address = self.kernel.get("loadAddress") or kit.program.KERNEL_ADDRESS
            return code_sections(self.folder / self.kernel["file"], address)
        return [word for process in processes for module in process["modules"] if module.get("file")
                for word in code_sections(self.folder / module["file"], module["loadAddress"])]

    @functools.cached_property
    def baseline_commands(self):
        """One for each file of packets. On a CPU, all processes share one address space."""
        owners = [(cpu, self.processes) for cpu in self.cpus] or [
            (thread, [process]) for process in self.processes for thread in process["threads"]
            if thread.get("iptTrace")]
        return [[BASELINE, self.folder / owner["iptTrace"], *self._code(processes)]
                for owner, processes in owners]

    @functools.cached_property
    def raw_bytes(self):
        return sum(command[1].stat().st_size for command in self.baseline_commands)

    @functools.cached_property
    def baseline_seconds(self):
        """How long libipt takes to count the instructions. It must find as many as we do."""
        def count():
            found = sum(int(subprocess.check_output(command)) for command in commands)
            assert abs(found - total) <= total / 100, f"libipt counts {found}, not {total}"

        commands, total = self.baseline_commands, self.trace["instructions"]
        return statistics.median(seconds(count) for _ in range(RUNS))

    @functools.cached_property
    def trace(self):
        """The bundle, ready, in a daemon that stays up."""
        return self.enter_context(empty_daemon()).api.upload(self.archive)

    @functools.cached_property
    def longest_thread(self):
        return max(self.trace.threads().values(), key=lambda thread: thread["instructions"])
