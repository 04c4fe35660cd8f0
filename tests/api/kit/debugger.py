"""The real GDB, on a stored trace or on the live program."""

import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .client import Trace
from .daemon import environment, run_command
from .emulated import PROGRAMS, _scratch, build

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")


@functools.cache
def debugged(level: str, *flags: str) -> Path:
    """programs/debugged.c, with its library."""
    library = build("debugged", level, "-DLIBRARY", "-shared", "-fPIC")
    return build("debugged", level, *flags, "-Wl,-z,lazy,--no-as-needed", library)


def line(marker: str) -> int:
    """The number of the line in debugged.c that ends in this comment."""
    lines = (PROGRAMS / "debugged.c").read_text().splitlines()
    return 1 + next(i for i, text in enumerate(lines) if text.endswith(f"// {marker}"))


def at(marker: str) -> str:
    return f"debugged.c:{line(marker)}"


def batch(*commands: str) -> list[str]:
    return ["-batch", "-nx", "-x", str(PROGRAMS / "stops.py"),
            *(word for command in commands for word in ("-ex", command))]


def cache() -> dict[str, str]:
    """Keeps the tests' files out of the user's cache."""
    return {"XDG_CACHE_HOME": f"{_scratch().name}/cache"}


def url(trace: Trace) -> str:
    return trace.client.url + trace.path


def replay(trace: Trace | str, *commands: str, flags: tuple[str, ...] = (),
           env: dict[str, str] | None = None) -> str:
    """What GDB prints, and then its errors."""
    result = run_command("gdb", *flags, trace if isinstance(trace, str) else url(trace), "--",
                         *batch(*commands), env=cache() | (env or {}))
    assert "Python Exception" not in result.stderr and "Traceback" not in result.stderr, result
    return result.stdout + result.stderr


def live(command: list[str | Path], *commands: str) -> str:
    result = subprocess.run(
        ["gdb", "-iex", "set debuginfod enabled off",
         *batch("handle all nostop noprint pass", *commands), "--args", *command],
        capture_output=True, text=True, timeout=120, env=environment())
    if "ptrace" in result.stderr:
        pytest.skip("this host cannot run the program under ptrace")
    return result.stdout


def stops(text: str) -> list[list[list]]:
    """The stacks that stops.py noted."""
    return [json.loads(stack) for stack in re.findall(r"^stop (.*)", text, re.M)]


def places(text: str) -> list[tuple[str, int, int]]:
    """Of each of those: the innermost function, its line, and the depth."""
    return [(stack[0][0], stack[0][1], len(stack)) for stack in stops(text)]


def noting(*commands: str) -> list[str]:
    return [each for command in commands for each in (command, "python note()")]
