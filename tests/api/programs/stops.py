"""Runs inside GDB, live or on a trace: commands that print where it stands, as lines of JSON."""

import json
import random
from collections.abc import Iterator

import gdb

OWN = ("debugged.c", "stacks.cpp")


def is_own(frame: gdb.Frame) -> bool:
    symtab = frame.find_sal().symtab
    return bool(symtab) and symtab.filename.endswith(OWN)


def frames() -> Iterator[gdb.Frame]:
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


def note() -> None:
    """Each frame's function, line and kind."""
    print("stop", json.dumps([[frame.name(), frame.find_sal().line, frame.type()]
                              for frame in frames()]))


def run(command: str) -> None:
    gdb.execute(command, to_string=True)


def walk(seed: int, commands: list[str]) -> None:
    """Takes commands at random until it is back in main()."""
    chance = random.Random(seed)
    while gdb.newest_frame().name() != "main":
        stack = list(frames())
        command = chance.choice(commands)
        # In the C library, the path depends on addresses. Inlined code is left differently.
        if not is_own(stack[0]):
            run(f"frame {next(i for i, frame in enumerate(stack) if is_own(frame)) - 1}")
            run("finish")
        elif command != "finish" or (len(stack) > 2 and stack[0].type() == gdb.NORMAL_FRAME):
            run(command)
        if is_own(gdb.newest_frame()):
            note()


def note_every_hit(command: str) -> None:
    """Until the program ends, or its trace."""
    while True:
        hits = sum(point.hit_count for point in gdb.breakpoints())
        run(command)
        if hits == sum(point.hit_count for point in gdb.breakpoints()):
            return
        note()
