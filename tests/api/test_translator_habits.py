"""A program cannot tell that it runs under the translator, and its trace has no gap."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import kit
from kit.daemon import environment
from kit.emulated import PROGRAMS, Run, build, functions

FOLDER = PROGRAMS / "habits"
HABITS = [(source.stem, name) for source in sorted(FOLDER.glob("*.c"))
          for name in re.findall(r"^HABIT\((\w+)\)", source.read_text(), re.M)]
SCRIPTS = {
    "sh": ["sh", "-c", "trap 'echo trapped' USR1; kill -USR1 $$; seq 5 | sort -r; exit 4"],
    "python": [sys.executable, "-Sc", """if True:
        import os, signal, threading
        signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
        thread = threading.Thread(target=os.system, args=["echo child"])
        thread.start(), thread.join()
        signal.raise_signal(signal.SIGUSR1)
        raise SystemExit(3)"""],
    "perl": ["perl", "-e", "$SIG{ALRM} = sub { die qq(late\\n) }; eval { kill ALRM => $$;"
                           "1 while 1 }; print $@, `echo child`, $^X; exit 2"],
    "node": ["node", "-e", "let sum = 0; for (let i = 0; i < 3e5; i++) sum += i % 7;"
                           "require('child_process').exec('echo child', (_, text) =>"
                           "console.log(sum, text, process.execPath))"]}
costly = pytest.mark.skipif("TRACEDEPOT_TEST_ROUNDS" not in os.environ,
                            reason="it takes seconds: set TRACEDEPOT_TEST_ROUNDS=1")


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


@pytest.fixture
def same_as_alone(api, tmp_path):
    def check(*command, untraced=None):
        alone = subprocess.run(command, env=environment(), cwd=tmp_path, capture_output=True,
                               text=True, errors="replace", timeout=60)
        run = Run(*command, backend="translator", cwd=tmp_path,
                  flags=["--timeout=50s", "--no-source"])
        assert run.result.stdout.splitlines() == alone.stdout.splitlines(), run.result.stderr
        assert run.result.returncode == alone.returncode, run.result.stderr
        trace = run.upload(api)
        assert trace["errors"] == 0 and trace["instructions"] > 1000
        warnings = trace.warnings()
        if untraced:
            assert untraced in warnings.pop("untraced-exec")
            assert "traced_again" in functions(trace)
        assert set(warnings) <= {"script"}, warnings
        return run.result
    return check


@pytest.fixture
def compiled(tmp_path):
    def run(tool, *arguments):
        need(tool)
        subprocess.run([tool, *arguments], cwd=tmp_path, check=True)
        return tmp_path / "program"
    return run


def habits(source):
    return build(f"habits/{source}", "-rdynamic", "-no-pie", "-fno-inline", "-Wl,--no-as-needed",
                 "-lm")


@pytest.mark.parametrize("source, name", HABITS)
def test_habits(same_as_alone, source, name):
    same_as_alone(habits(source), name)


@pytest.mark.parametrize("name, warning", [("calls_32_bit_code", "32-bit code"),
                                           ("debugs_its_child", "being debugged")])
def test_what_cannot_be_recorded_goes_on_natively(same_as_alone, name, warning):
    if subprocess.run([habits("untraced"), name], capture_output=True).returncode:
        pytest.skip("this host does not allow it")
    same_as_alone(habits("untraced"), name, untraced=warning)


@pytest.mark.parametrize("linking", ["-static", "-static-pie", "-no-pie", "-pie"])
def test_each_way_of_linking(same_as_alone, linking):
    assert same_as_alone(build("habits/sanitized", linking)).stdout == "done\n"


def test_a_program_that_its_loader_starts(same_as_alone):
    assert same_as_alone("/lib64/ld-linux-x86-64.so.2", "/bin/echo", "one").stdout == "one\n"


@pytest.mark.parametrize("sanitizer, report", [
    ("address", "heap-buffer-overflow"), ("leak", "detected memory leaks"), ("thread", "data race"),
    ("undefined", "signed integer overflow")])
def test_sanitizers_give_their_verdicts(same_as_alone, sanitizer, report):
    program = build("habits/sanitized", f"-fsanitize={sanitizer}")
    assert same_as_alone(program).returncode == 0
    alone = subprocess.run([program, "faulty"], capture_output=True, text=True)
    # Not by `Run`, which takes any report for one about tracedepot.
    recorded = subprocess.run([kit.BINARY, "record", "--backend=translator", "--on-failure", "-o",
                               program.with_name("trace"), "--", program, "faulty"],
                              env=environment(), capture_output=True, text=True, timeout=60)
    assert report in alone.stderr and report in recorded.stderr
    assert recorded.returncode == alone.returncode


@pytest.mark.parametrize("name", ["sh", "python", "perl", "node"])
def test_interpreters(same_as_alone, name):
    need(SCRIPTS[name][0])
    assert same_as_alone(*SCRIPTS[name]).stdout


def test_cpp_exceptions(same_as_alone, compiled):
    program = compiled("g++", "-g", "-fnon-call-exceptions", "-oprogram", FOLDER / "exceptions.cpp")
    assert same_as_alone(program).stdout.count("bottom") == 2


def test_go(same_as_alone, compiled):
    program = compiled("go", "build", "-o", "program", FOLDER / "preempted.go")
    assert "nil pointer" in same_as_alone(program).stdout


@costly
def test_rust(same_as_alone, compiled):
    program = compiled("rustc", "-o", "program", FOLDER / "panics.rs")
    assert "overflowed its stack" in same_as_alone(program).stderr


@costly
def test_the_jvm(same_as_alone, compiled):
    compiled("javac", "-d", ".", FOLDER / "Nulls.java")
    assert same_as_alone("java", "Nulls").stdout == "399985\n"
