"""CTest's verdicts are the same with `tracedepot-ci ctest` or add_traced_test() as without."""

import os
import re

import pytest

import kit
from kit.recipes import ON_MAIN, RECIPES, Job, needs

# name: (the words after COMMAND, the properties, CTest's verdict, whether it leaves a trace)
TESTS = {
    "plain": ("true", "", "Passed", False),
    "fails; with [odd] name": ("false", "", "Failed", True),
    "words": (r'''sh -c [[test "$#:$1:$2:$3:$4" = '4::a;b:[:${x}\']] sh "" "a;b" [ [[${x}\]]''',
              "", "Passed", False),
    "expressions": ("$<IF:$<BOOL:1>,test,false> $<UPPER_CASE:a> = A", "", "Passed", False),
    "variables": ('sh -c "test $A$B = 12"', 'ENVIRONMENT "A=1;B=2"', "Passed", False),
    "anchored": ("echo good", r'PASS_REGULAR_EXPRESSION "^good\n$"', "Passed", False),
    "anchored_status": ('sh -c "echo good; exit 3"', r'PASS_REGULAR_EXPRESSION "^good\n$"',
                        "Passed", None),
    "ours_must_not_pass": ("false", "PASS_REGULAR_EXPRESSION trace", "Failed", True),
    "ours_must_not_skip": ("false", "SKIP_REGULAR_EXPRESSION trace", "Failed", True),
    "ours_must_not_fail": ('sh -c "echo good; exit 3"',
                           "PASS_REGULAR_EXPRESSION good FAIL_REGULAR_EXPRESSION trace",
                           "Passed", None),
    "wrong_output": ("echo bad", "FAIL_REGULAR_EXPRESSION bad", "Failed", False),
    "skips_by_output": ("echo later", "SKIP_REGULAR_EXPRESSION ^later", "Skipped", False),
    "skips_by_status": ('sh -c "exit 4"', "SKIP_RETURN_CODE 4", "Skipped", False),
    "does_not_skip": ('sh -c "exit 77"', "", "Failed", True),
    "will_fail": ("false", "WILL_FAIL ON", "Passed", False),
    "will_fail_passes": ("true", "WILL_FAIL ON", "Failed", True),
    "will_fail_crashes": ('sh -c "kill -SEGV $$"', "WILL_FAIL ON", "Exception", True),
    "will_fail_missing": ("./missing", "WILL_FAIL ON", "Not Run", False),
    "will_fail_no_program": ("./Makefile", "WILL_FAIL ON", "Not Run", False),
    "will_fail_hangs": ("sleep 60", "WILL_FAIL ON TIMEOUT 5", "Timeout", True),
    "text_then_hang": ('sh -c "echo good; exec sleep 60"', "PASS_REGULAR_EXPRESSION good TIMEOUT 5",
                       "Timeout", True),
    "hangs_until_ctests_limit": ("sleep 60", 'TIMEOUT ""', "Timeout", True),
    "set_up": ("touch ready", "FIXTURES_SETUP f", "Passed", False),
    "uses_fixture": ('sh -c "test -e ready && exit 5"', "FIXTURES_REQUIRED f", "Failed", True),
    "clean_up": ("rm ready", "FIXTURES_CLEANUP f", "Passed", False),
    "emulated": ("foreign", "", "Passed", False),
}
PROLOGUE = f"""cmake_minimum_required(VERSION 3.19)
set(CMAKE_SYSTEM_NAME Linux)
project(example NONE)
enable_testing()
include("{RECIPES}/tracedepot.cmake")
add_executable(foreign IMPORTED)
set_target_properties(foreign PROPERTIES IMPORTED_LOCATION /bin/false CROSSCOMPILING_EMULATOR echo)
"""
CTEST = ["ctest", "--test-dir", "build", "-j30", "--timeout", "6", "--output-on-failure"]


@pytest.fixture
def job(start_daemon, tmp_path):
    return Job(tmp_path / "a project", start_daemon())


def configure(job, function):
    lines = [PROLOGUE]
    for name, (command, properties, *_) in TESTS.items():
        limit = "" if "TIMEOUT" in properties else "TIMEOUT 100"
        properties = properties.replace('TIMEOUT ""', 'LABELS slow')
        lines += [f'{function}(NAME "{name}" COMMAND {command})',
                  f'set_tests_properties("{name}" PROPERTIES {properties} {limit})']
    job.write({"CMakeLists.txt": "\n".join(lines)})
    job.run("cmake", "-B", "build", "-G", "Unix Makefiles", check=True)


def check_verdicts(result):
    found = re.findall(r"Test +#\d+: (.*) \.+[* ]+(Not Run|\w+)", result.stdout)
    assert dict(found) == {name: test[2] for name, test in TESTS.items()}, result.stdout
    assert result.returncode == 8


def test_an_existing_project_keeps_its_verdicts_and_its_files(job):
    configure(job, "add_test")
    listing = (job.folder / "build/CTestTestfile.cmake").read_text()
    result = job.run("tracedepot-ci", *CTEST, "--output-junit", "report.xml")
    check_verdicts(result)
    assert job.names() == sorted(name for name, test in TESTS.items() if test[3]), result.stdout
    assert all(trace["id"] in result.stdout for trace in job.traces())
    needy, = job.daemon.api.json("/v1/traces", tag="test:uses_fixture")["traces"]
    assert needy["exitStatus"] == 5
    assert (job.folder / "build/CTestTestfile.cmake").read_text() == listing
    for name in "report.xml", "Testing/Temporary/LastTest.log":
        assert "tracedepot-launch" not in (job.folder / "build" / name).read_text()


def test_add_traced_test_keeps_the_verdicts(job):
    configure(job, "add_traced_test")
    result = job.run(*CTEST, TRACEDEPOT_PUSH=job.daemon.url)
    check_verdicts(result)
    expected = sorted(name for name, test in TESTS.items() if test[3] is not False)
    kit.wait_until(lambda: job.names() == expected, "the traces of the tests that were killed")
    assert job.daemon.url in result.stdout
    assert job.daemon.url in (job.folder / "build/Testing/Temporary/tracedepot.log").read_text()

    quick = [*CTEST, "-R", "^(plain|words|will_fail)$"]
    assert "not recorded" in job.run(*quick, check=True, TRACEDEPOT_PUSH="ftp://x").stdout
    job.run("cmake", "build", "-DTRACE_TESTS=OFF", check=True)
    assert " record " not in job.run(*quick, "--verbose", check=True).stdout


GOOGLETEST = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.19)
project(example CXX)
enable_testing()
add_subdirectory(tests)
""",
    "tests/CMakeLists.txt": """include(GoogleTest)
add_executable(sum_test sum_test.cc)
target_link_libraries(sum_test gtest gtest_main)
gtest_discover_tests(sum_test TEST_PREFIX built.)
gtest_discover_tests(sum_test TEST_PREFIX late. DISCOVERY_MODE PRE_TEST TEST_FILTER *Zero)
""",
    "tests/sum_test.cc": """#include <gtest/gtest.h>
TEST(Sum, Zero) { EXPECT_EQ(0, 0); }
TEST(Sum, One) { EXPECT_EQ(getenv("BUG") ? 2 : 1, 1); }
"""}


@needs("c++")
@pytest.mark.skipif(not os.path.exists("/usr/include/gtest"), reason="GoogleTest is missing")
def test_discovered_tests_are_recorded_but_not_their_listing(job):
    job.write(GOOGLETEST)
    job.run("cmake", "-B", "build", "-DCMAKE_CXX_FLAGS=-g1", check=True)
    job.run("cmake", "--build", "build", check=True, **ON_MAIN)
    job.check_green_then_red(["ctest", "--test-dir", "build"],
                             ["built.Sum.Zero", "built.Sum.One", "late.Sum.Zero"],
                             "built.Sum.One", "sum_test.cc:3")
