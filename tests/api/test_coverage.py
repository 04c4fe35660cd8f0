"""Coverage is lcov text, with the counts that gcov would give."""

import collections
import json
import subprocess

import pytest

import kit
from kit import emulated

SOURCE = emulated.PROGRAMS / "covered.c"

OVERLOADS = """volatile int sink;
void put(int) { sink = 1; }
void put(char) { sink = 2; }
template <class A, class B> void both() { sink = 3; }
extern "C" void _start() { for (;;) { put(0); both<int, char>(); } }
"""


def coverage(trace, **query):
    """By file: {line: count}, and {function: (line, count)}. Checks the summaries."""
    files = {}
    *records, rest = kit.client.expect(trace.get("/coverage", **query), 200).text.split(
        "end_of_record\n")
    assert not rest
    for record in records:
        fields = collections.defaultdict(list)
        for text in record.splitlines():
            key, value = text.split(":", 1)
            fields[key].append(value.split(","))
        lines = {int(line): int(count) for line, count in fields["DA"]}
        calls = {name: int(count) for count, name in fields["FNDA"]}
        assert [int(fields[key][0][0]) for key in ("LF", "LH", "FNF", "FNH")] == [
            len(lines), sum(map(bool, lines.values())), len(calls), sum(map(bool, calls.values()))]
        files[fields["SF"][0][0]] = lines, {name: (int(line), calls[name])
                                            for line, name in fields["FN"]}
    assert len(files) == len(records)
    return files


@pytest.fixture(scope="module")
def gcov(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcov")
    subprocess.run(["gcc", "--coverage", "-o", "covered", SOURCE], cwd=folder, check=True)
    subprocess.run([folder / "covered"], check=True)
    report, = json.loads(subprocess.check_output(["gcov", "-jt", "covered.gcda"],
                                                 cwd=folder))["files"]
    return ({row["line_number"]: row["count"] for row in report["lines"]},
            {row["name"]: (row["start_line"], row["execution_count"])
             for row in report["functions"]})


@pytest.mark.parametrize("flags", [(), ("-gdwarf-4",)])
def test_counts_are_those_of_gcov(api, gcov, flags):
    trace = emulated.Run(emulated.build("covered", "-O0", *flags)).upload(api)
    lines, functions = coverage(trace, module="covered")[str(SOURCE)]
    assert functions == gcov[1] and functions["never_called"] == (11, 0)
    shared = lines.keys() & gcov[0].keys()
    assert len(shared) >= 16 and (lines[8], lines[13], lines[28]) == (10, 0, 0)
    assert {line: lines[line] for line in shared} == {line: gcov[0][line] for line in shared}


@pytest.mark.parametrize("flags", [(), ("-flto", "-rdynamic")])
def test_genhtml_accepts_an_optimised_program(api, tmp_path, flags):
    trace = emulated.Run(emulated.build("covered", "-O2", *flags)).upload(api)
    lines, functions = coverage(trace)[str(SOURCE)]
    assert (lines[13], functions["never_called"][1], functions["main"][1]) == (0, 0, 1)
    (tmp_path / "trace.info").write_bytes(trace.get("/coverage", module="covered").content)
    result = subprocess.run(["genhtml", "-o", "html", "trace.info"], cwd=tmp_path, text=True,
                            capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"({sum(map(bool, lines.values()))} of {len(lines)} lines)" in result.stdout


@pytest.mark.parametrize("seed", range(3))
def test_a_line_of_one_instruction_counts_its_runs_in_all_threads(api, seed):
    programs = [kit.library_user(), kit.library()] if seed else [kit.demo()]
    threads = [kit.record(programs, 1000, tid=100 + i, seed=seed * 2 + i, interrupts=0.05)
               for i in range(2)]
    trace = api.upload(kit.per_thread_bundle(*threads))
    runs = collections.Counter(address for each in threads for address in each.addresses)
    expected = {
        f"/src/{program.name}.s": {each.line: runs[address] for address, each
                                   in program.instructions.items() if each.line}
        for program in programs}
    assert {path: lines for path, (lines, _) in coverage(trace).items()} == expected
    assert list(coverage(trace, module=programs[-1].name)) == [f"/src/{programs[-1].name}.s"]


def test_overloads_and_templates_have_names_that_lcov_can_tell_apart(api):
    program = kit.assemble(OVERLOADS, "overloads", language="cpp")
    trace = api.upload(kit.per_thread_bundle(kit.record(program, 100)))
    _, functions = coverage(trace)["/src/overloads.cpp"]
    assert {name: (line, count > 0) for name, (line, count) in functions.items()} == {
        "put:2": (2, True), "put:3": (3, False), "both<int; char>": (4, True), "_start": (5, True)}


def test_code_without_debug_information_has_no_records(api):
    program = kit.assemble("FUNCTION _start; 1: jz 1b; jmp 1b; END _start", flags=("-g0",))
    assert coverage(api.upload(kit.per_thread_bundle(kit.record(program, 100)))) == {}


def test_an_unknown_module_is_refused(trace):
    assert "x.so" in kit.problem(trace.get("/coverage", module="x.so"), 404)["detail"]
