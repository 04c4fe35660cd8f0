"""A bundle to measure, and the costly steps that several measurements share."""

import contextlib
import functools
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import kit

PROGRAMS = kit.ROOT / "build/tests"
CORPUS = kit.ROOT.parent / "shared/corpus"
MB = 10**6
RUNS = 3


@dataclass
class Row:
    what: str
    value: float
    baseline_name: str
    baseline: float
    unit: str


def build():
    commands = [["deploy/install-deps", "build", "test"]]
    commands += [["deploy/build", "build", target, "-DTD_TESTS=ON"]
                 for target in ("tracedepot", "libipt_baseline", "index_pass", "restyle")]
    for command in commands:
        subprocess.run(command, cwd=kit.ROOT, stdout=sys.stderr, check=True)


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """Of the programs that it runs. A busy machine disturbs this less than it does `seconds`."""
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = used()
    work(*arguments)
    return used() - start


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, errors="replace", **options)
    if result.returncode:
        sys.exit(f"{command[0]} failed: {result.stderr}")
    return result.stdout


def record(folder, *command, backend="emulator"):
    run(kit.BINARY, "record", f"--backend={backend}", "--buffer-size=4G", "-o", folder, *command)


def anonymous_bytes(pid):
    try:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) * 1024 if found else 0


@contextlib.contextmanager
def empty_daemon(*flags, binary=kit.BINARY):
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(kit.Daemon(Path(folder), *flags)) as daemon:
            daemon.start(binary=binary)
            yield daemon


def code_sections(path, load_address):
    """The baseline's arguments for an ELF file's executable segments."""
    headers = subprocess.check_output(["readelf", "-lW", path], text=True)
    segments = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ (...)", headers)
    bias = int(str(load_address), 0) - int(segments[0][1], 16)
    return [word for offset, address, size, flags in segments if "E" in flags
            for word in (path, offset, size, hex((int(address, 16) + bias) % 2**64))]


class Folder:
    """A bundle on disk."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.description = json.loads((self.folder / "trace.json").read_text())
        self.processes = self.description.get("processes") or []
        self.cpus = self.description.get("cpus") or []
        self.kernel = self.description.get("kernel")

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
        return [[PROGRAMS / "libipt_baseline", self.folder / owner["iptTrace"],
                 *self._code(processes)] for owner, processes in owners]

    @functools.cached_property
    def raw_bytes(self):
        return sum(command[1].stat().st_size for command in self.baseline_commands)

    def count_by_libipt(self):
        return sum(int(run(*command)) for command in self.baseline_commands)

    def check_by_libipt(self, total: int) -> None:
        found = self.count_by_libipt()
        assert abs(found - total) <= total / 100, f"libipt counts {found}, not {total}"

    def index_command(self, threads, decoder="walker"):
        return [PROGRAMS / "index_pass", self.folder, str(threads), decoder, self.folder / "index"]

    def index(self, threads=1):
        """Returns the instructions, and the share of the packets that went to libipt."""
        instructions, packets, by_libipt = map(int, run(*self.index_command(threads)).split())
        return instructions, by_libipt / packets

    def index_seconds(self, threads=1):
        return min(seconds(self.index, threads) for _ in range(RUNS))

    @functools.cached_property
    def race(self):
        """The best times of libipt, of the index pass, and of that on two cores, taken in turns."""
        total, _ = self.index()
        rounds = [(seconds(self.check_by_libipt, total), self.index_seconds(1),
                   self.index_seconds(2)) for _ in range(RUNS)]
        return list(map(min, zip(*rounds)))


class Workload(Folder, contextlib.ExitStack):
    """Leaving it removes its files and stops its daemon."""

    def __init__(self, bundle):
        contextlib.ExitStack.__init__(self)
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        bundle.write(folder)
        Folder.__init__(self, folder)
        self.archive = bundle.tar()

    @functools.cached_property
    def trace(self):
        """The bundle, ready, in a daemon that stays up."""
        return self.enter_context(empty_daemon()).api.upload(self.archive)

    @functools.cached_property
    def longest_thread(self):
        return max(self.trace.threads().values(), key=lambda thread: thread["instructions"])
