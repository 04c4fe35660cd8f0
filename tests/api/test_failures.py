"""Which failures an explanation finds in real programs, and where it places them."""

import functools
import re
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from kit.emulated import PROGRAMS, Run, build, build_with

FOLDER = PROGRAMS / "failing"
SCRATCH = tempfile.TemporaryDirectory()
GTEST = ("google.cpp", "gtest/gtest.h", "-lgtest", "-lgtest_main")


def explain(api, *command, **variables: str) -> dict:
    return record(api, *command, **variables).json("/explanation", wait="true")


def record(api, *command, **variables: str):
    """No other run has its name, so it has no baseline. Its stderr goes to stdout, where a
    sanitizer's report is not taken for one about the recorder."""
    return Run("sh", "-c", 'exec "$@" 2>&1', "sh", *command, backend="translator", cwd=FOLDER,
               flags=["--name", uuid.uuid4().hex], env=variables).upload(api)


def line_of(source: str, mark: str) -> int:
    lines = (FOLDER / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


@functools.cache
def linked(source: str, header: str, *libraries: str) -> Path:
    compiler = "gcc" if source.endswith(".c") else "g++"
    if not shutil.which(compiler) or not Path("/usr/include", header).exists():
        pytest.skip(f"{compiler} or {header} is not installed")
    path = Path(SCRATCH.name, Path(source).stem)
    subprocess.run([compiler, "-g", "-w", "-o", path, FOLDER / source, *libraries, "-pthread"],
                   check=True)
    return path


def assert_as_marked(reply: dict, source: str) -> None:
    """A line that fails ends in `// KIND TEST: PART OF THE MESSAGE`."""
    lines = (FOLDER / source).read_text().splitlines()
    marks = {n: found.groups() for n, line in enumerate(lines, 1)
             if (found := re.search(r"// (check|crash|exception|panic) (.*?): (.*)", line))}
    failures = sorted(reply["failures"], key=lambda failure: failure["line"] or 0)
    assert [(Path(f["file"] or "").name, f["line"], f["kind"], f["test"] or "-")
            for f in failures] == [(source, n, kind, test) for n, (kind, test, _) in marks.items()]
    for failure in failures:
        assert marks[failure["line"]][2] in failure["message"]
        assert not failure["inferred"] or failure["kind"] == "crash"


@pytest.mark.parametrize("framework, total, program", [
    ("GoogleTest", 10, GTEST),
    ("Catch2", 4, ("catch.cpp", "catch2/catch.hpp", "-lCatch2WithMain")),
    ("doctest", 4, ("doctest.cpp", "doctest/doctest.h")),
    ("Boost.Test", 4, ("boost.cpp", "boost/test/unit_test.hpp", "-lboost_unit_test_framework")),
    ("cmocka", 4, ("mocka.c", "cmocka.h", "-lcmocka")),
    ("Check", 4, ("libcheck.c", "check.h", "-lcheck_pic", "-lsubunit", "-lm")),
    (None, 0, ("uncaught.cpp", "stdlib.h")),
])
def test_the_failures_of_a_framework(api, framework, total, program):
    reply = explain(api, linked(*program))
    assert_as_marked(reply, program[0])
    assert (reply["tests"]["framework"], reply["tests"]["total"]) == (framework, total)


def test_failures_come_in_order_under_a_wrapper(api):
    reply = explain(api, "sh", "-c", '"$0" --gtest_death_test_style=threadsafe; exit 1',
                    linked(*GTEST))
    assert [failure["test"] for failure in reply["failures"]] == [
        "Shop.Counts", "Shop.Counts", "Shop.Delegates", "Shop.Throws", "Small/Sizes.Fit/1"]
    assert (reply["tests"]["total"], reply["tests"]["failed"]) == (10, 4)


def test_a_run_that_passes_has_none(api):
    assert explain(api, linked(*GTEST), "--gtest_filter=*Dies:*Skips")["failures"] == []


@pytest.mark.parametrize("threads", ["1", "2"])
def test_rust(api, threads):
    program = build_with("failing/libtest.rs", "rustc", "--test", "-g")
    reply = explain(api, program, "--test-threads", threads, RUST_BACKTRACE="0")
    assert_as_marked(reply, "libtest.rs")
    assert reply["tests"]["total"] == 5


def test_go(api):
    reply = explain(api, build_with("failing/shop_test.go", "go", "test", "-c", "-vet=off"))
    assert_as_marked(reply, "shop_test.go")
    assert reply["tests"]["total"] == 6


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("harness, kind, test, message", [
    ("macro", "check", None, "not ok: twice(i) == 2 * i"),
    ("helper", "check", "large", "[fail] seven"),
    ("relay", "check", None, "FAILED: seven"),
    ("choice", "check", None, "FAIL 2"),
    ("counter", "check", None, "a check failed"),
    ("abort", "check", "test_large", "comparison failed"),
    ("assert", "check", None, "Assertion `twice(7) == 14' failed"),
    ("status", "exit", None, "status 3"),
    ("fault", "crash", None, "SIGSEGV"),
])
def test_a_harness_that_nobody_knows(api, optimisation, harness, kind, test, message):
    program = build("failing/harnesses", optimisation)
    failing, passing = record(api, program, harness, BUG="1"), record(api, program, harness)
    for against in {}, {"against": passing.id}:
        failure, = failing.json("/explanation", wait="true", **against)["failures"]
        assert (failure["kind"], failure["test"], failure["line"]) == \
            (kind, test, line_of("harnesses.c", harness))
        assert message in failure["message"]


def test_a_crash_under_a_wrapper(api):
    program = build("failing/harnesses", "-O2")
    failure, = explain(api, "sh", "-c", '"$0" fault; exit 1', program, BUG="1")["failures"]
    assert (failure["kind"], failure["line"]) == ("crash", line_of("harnesses.c", "fault"))


@pytest.mark.parametrize("sanitizer, scene, place, message, related", [
    ("address", "use", "use", "heap-use-after-free", ["free", "allocation"]),
    ("address", "again", "again", "double-free", ["free", "allocation"]),
    ("address", "leak", "allocation", "leak of 4 byte", []),
    ("undefined", "overflow", "overflow", "signed integer overflow", []),
    ("thread", "race", "again in another thread", "data race", ["race"]),
])
def test_a_sanitizer(api, sanitizer, scene, place, message, related):
    program = build("failing/unsound", "-O0", f"-fsanitize={sanitizer}", "-fno-sanitize-recover")
    failure = explain(api, program, scene, ASAN_OPTIONS="symbolize=0")["failures"][0]
    assert failure["kind"] == "sanitizer" and message in failure["message"]
    assert failure["line"] == line_of("unsound.c", place)
    assert [(event["role"], event["line"]) for event in failure["related"]] == \
        [(role, line_of("unsound.c", role)) for role in related]
    for event in failure["related"][:scene == "use"]:
        assert event["stack"][event["frame"] + 1]["line"] == line_of("unsound.c", "use") - 3
