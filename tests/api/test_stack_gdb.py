"""Stacks of recorded programs equal GDB's backtraces of the same programs run natively."""

import json
import subprocess

import pytest

from kit.emulated import PROGRAMS, Run

SOURCE = "stacks.cpp"
BUILDS = ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2",
          "g++ -O2 -mindirect-branch=thunk", "clang++ -O2 -mretpoline"]


def compile_program(folder, command):
    # Loading a shared libstdc++ would be most of the trace.
    subprocess.run([*command.split(), "-g", "-w", "-static-libstdc++", "-Wl,-z,lazy",
                    "-o", folder / "stacks", PROGRAMS / SOURCE], check=True)
    return folder / "stacks"


def gdb_backtraces(program):
    result = subprocess.run(["gdb", "--batch", "--nx", "--quiet",
                             "-iex", "set debuginfod enabled off",
                             "-iex", "set debug-file-directory /nonexistent",
                             "-x", PROGRAMS / "backtraces.py", program],
                            capture_output=True, text=True, timeout=60)
    if "ptrace" in result.stderr:
        pytest.skip("this host cannot run the program under ptrace")
    return [json.loads(line.removeprefix("backtrace ")) for line in result.stdout.splitlines()
            if line.startswith("backtrace ")]


def stacks_at_probes(trace):
    names = [row.get("function") for row in trace.read(fields="function")[0]]
    return [trace.json("/threads/main/stack", at=index) for index, name in enumerate(names)
            if name == "probe" and names[index - 1] != "probe"]


def outline(frames):
    """The program's own frames in full. Of the others, each real one holds a place."""
    return [(frame["function"].partition("(")[0], frame["line"], frame["inlined"])
            if (frame["file"] or "").endswith(SOURCE) else "library"
            for frame in frames if not frame["inlined"] or frame["file"].endswith(SOURCE)]


@pytest.mark.parametrize("command", BUILDS)
def test_stacks_equal_backtraces(api, tmp_path, command):
    program = compile_program(tmp_path, command)
    expected = gdb_backtraces(program)
    stacks = stacks_at_probes(Run(program, flags=["--psb-period=256"]).upload(api))
    assert len(stacks) == len(expected) > 30
    for stack, backtrace in zip(stacks, expected):
        assert outline(stack["frames"]) == outline(backtrace)
        assert stack["complete"]


def test_coroutines_do_not_pile_up(api, tmp_path):
    program = compile_program(tmp_path, "g++ -O2")
    *inside, after = stacks_at_probes(Run(program, "switch").upload(api))
    assert len(inside) == 50
    for stack in inside:
        assert [frame["function"] for frame in stack["frames"]] == ["probe", "coroutine"]
        assert not stack["complete"]
    assert [frame["function"] for frame in after["frames"]][:2] == ["probe", "main"]
