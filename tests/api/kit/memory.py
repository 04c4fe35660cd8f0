"""Recordings with --keep-memory, and what they kept."""

import subprocess
from pathlib import Path
from typing import Any

from .client import Trace
from .emulated import Run, build, symbol

SECRET = b"hunter1002-secret"


def remains() -> Path:
    return build("remains", "-O0", "-no-pie", "-fpie", "-pthread")


def keep(*command: Any, flags: tuple[str, ...] = ()) -> Run:
    return Run(*command, backend="translator", flags=("--keep-memory", *flags))


def gdb(*words: Any) -> str:
    result = subprocess.run(["gdb", "--batch", "--nx", "-iex", "set debuginfod enabled off",
                             "-iex", "set debug-file-directory /nonexistent", *words],
                            capture_output=True, text=True, timeout=120, errors="replace")
    return result.stdout + result.stderr


class Kept:
    """One process of remains(), as the API gives it."""

    def __init__(self, trace: Trace, place: int = 0):
        self.trace = trace
        self.process = trace.json("/memory")["processes"][place]
        self.path = f"/memory/{self.process['pid']}"
        self.registers = [{name: int(value, 16) for name, value in thread["registers"].items()}
                          for thread in self.process["threads"]]

    def ranges(self, address: int, size: int) -> list[dict[str, Any]]:
        return self.trace.json(self.path + "/bytes", address=hex(address), size=size)["ranges"]

    def read(self, address: int, size: int) -> bytes:
        whole, = self.ranges(address, size)
        assert (whole["address"], whole["size"]) == (hex(address), size)
        return bytes.fromhex(whole["hex"])

    def variable(self, name: str, size: int = 8) -> int:
        return int.from_bytes(self.read(symbol(name, remains()), size), "little")
