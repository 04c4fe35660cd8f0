"""Each way to build gives source lines and inlined frames, or a warning with the remedy."""

import subprocess

import pytest

from kit.emulated import PROGRAMS, Run

WHOLE = ("give_up", 9)


def record(api, folder, script):
    subprocess.run(["sh", "-ec", script, "sh", PROGRAMS / "doomed.c"], cwd=folder, check=True)
    return Run(folder / "a.out", "x").upload(api)


def place(trace):
    frames = trace.json("/threads/main/stack")["frames"]
    return next((row["function"], row["line"]) for row in frames if row["module"] == "a.out")


@pytest.mark.parametrize("script", [
    'gcc -O1 -gdwarf-4 -gz=zlib "$1"',
    'clang -O1 -g -gsplit-dwarf -fsplit-dwarf-inlining -c "$1"; clang doomed.o',
    'gcc -O2 -g "$1"; objcopy --only-keep-debug a.out d; objcopy -S --add-gnu-debuglink=d a.out'])
def test_builds_that_are_read_whole(api, tmp_path, script):
    trace = record(api, tmp_path, script)
    assert (place(trace), trace["warnings"]) == (WHOLE, [])


def test_a_stripped_program_is_warned_of_unless_the_store_has_its_debug_file(api, tmp_path):
    trace = record(api, tmp_path, 'gcc -Os -g "$1"; objcopy --only-keep-debug a.out d; strip a.out')
    assert "POST /v1/modules" in trace.warnings()["no-debug-info"]
    api.post("/v1/modules", (tmp_path / "d").read_bytes()).raise_for_status()
    trace = Run(tmp_path / "a.out", "x").upload(api)
    assert (place(trace), trace["warnings"]) == (WHOLE, [])


def test_a_lambda_without_linkage_is_named_as_one(api, tmp_path):
    (tmp_path / "l.cpp").write_text("int main() {\n[] { __builtin_trap(); }();\n}\n")
    assert place(record(api, tmp_path, "g++ -O1 -g l.cpp")) == ("main::{lambda}::operator()", 2)
