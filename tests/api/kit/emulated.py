"""Real programs, recorded by a backend that needs no PT hardware."""

import functools
import itertools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from .bundle import Bundle
from .daemon import run_command

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


@functools.cache
def build(name, *flags):
    """The path of programs/NAME.c, compiled."""
    path = Path(tempfile.mkdtemp(dir=_scratch().name)) / Path(name).name
    subprocess.run(["gcc", "-g", "-O1", "-w", "-mno-red-zone", *flags, "-o", path,
                    PROGRAMS / f"{name}.c"], check=True)
    return path


@functools.cache
def build_with(source: str, compiler: str, *arguments: str) -> Path:
    """The path of a file in programs/, compiled by a tool that may be absent."""
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    path = Path(tempfile.mkdtemp(dir=_scratch().name)) / Path(source).stem
    subprocess.run([compiler, *arguments, "-o", path, PROGRAMS / source], check=True)
    return path


def scenes():
    return build("scenes", "-rdynamic", "-no-pie", "-fno-inline")


def bare(bits=64):
    return build("branches", f"-m{bits}", "-DBARE", "-static", "-nostdlib",
                 "-fno-pie", "-fno-inline")


@functools.cache
def symbol(name, program=None):
    """Its address in `program`, or else in scenes()."""
    table = subprocess.check_output(["nm", program or scenes()], text=True)
    return int(re.search(rf"^(\w+) . {name}$", table, re.M)[1], 16)


def script(path, text):
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


def single_step(program):
    """The addresses that the processor runs. It stops after each round of a `rep`, too."""
    stepped = subprocess.run([build("single_step"), program], capture_output=True)
    if stepped.returncode == 77:
        pytest.skip("this host cannot run the program under ptrace")
    assert stepped.returncode == 0
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", program], text=True)
    repeats = {int(address, 16) for address in
               re.findall(r"(\w+):\trep\w* (?:movs|stos|cmps|scas)", listing)}
    return [address for key, group in itertools.groupby(map(int, stepped.stdout.split()))
            for address in ([key] if key in repeats else group)]


class Run:
    """`tracedepot record` of a command: its `result`, and the `folder` with its bundle."""

    def __init__(self, *command, flags=(), backend="emulator", **options):
        self.folder = Path(tempfile.mkdtemp(dir=_scratch().name))
        self.result = run_command("record", "--quiet", "--backend", backend, "-o", self.folder,
                                  *flags, "--", *command, **options)

    def upload(self, api):
        assert (self.folder / "trace.json").exists(), self.result
        return api.upload(Bundle.read(self.folder))


def last(trace, tid="main"):
    return trace.page(tid, start=-1, count=1)["instructions"][0]


def functions(trace, tid="main"):
    return {row.get("function") for row in trace.read(tid, fields="function")[0]}
