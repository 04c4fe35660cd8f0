"""Without PT hardware a command behaves as it does alone, and what it starts or loads is traced."""

import shutil
import subprocess
import sys

import pytest

import kit
from kit.daemon import environment
from kit.emulated import bare, functions, last, scenes, script

AWKWARD = {"Z": "a,b=c\nd", "A": "", "QEMU_STRACE": "1", "QEMU_UNSET_ENV": "Z", "GUEST_X": "1",
           "LD_LIBRARY_PATH": "/nowhere", "G_DEBUG": "help"}


@pytest.mark.parametrize("before", [[], ["replace", "{program}", "-another name"]])
def test_arguments_environment_streams_and_status_pass_through(record, before):
    command = ["./scenes", *(word.format(program=scenes()) for word in before),
               "echo", "", "-E", "a b,c", "--"]
    options = {"cwd": scenes().parent, "input": "from stdin\n"}
    alone = subprocess.run(command, env=environment(AWKWARD), capture_output=True, text=True,
                           **options)
    traced = record(*command, env=AWKWARD, **options).result
    messages = [line for line in traced.stderr.splitlines(True)
                if not line.startswith("tracedepot:")]
    assert (traced.returncode, traced.stdout, messages) == (3, alone.stdout, ["from stdin\n"])


def test_threads_have_names_and_the_one_that_crashed_is_blamed(record, api):
    trace = record(scenes(), "threads", "first", "doomed").upload(api)
    tids = {row["name"]: tid for tid, row in trace.threads().items()}
    assert list(tids) == ["scenes", "first", "doomed"] and trace["errors"] == 0
    assert trace["failingTid"] == tids["doomed"]
    assert last(trace, tids["doomed"])["function"] == "store"
    assert "work_copy" in functions(trace, tids["first"])


@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_libraries_that_take_turns_at_an_address_are_told_apart(record, api, tmp_path, flags):
    paths = [tmp_path / f"lib{name}.so" for name in "ab"]
    for nops, path in enumerate(paths, 1):
        source = f"FUNCTION entry; .skip {nops}, 0x90; ret; END entry\n"
        path.write_bytes(kit.assemble(source, path.name, link="shared").data)
    trace = record(scenes(), "libraries", *paths, paths[0], flags=flags).upload(api)
    rows = trace.read(fields="function,module")[0]
    assert trace["errors"] == 0
    assert [row["module"] for row in rows if row.get("function") == "entry"] == \
        ["liba.so"] * 2 + ["libb.so"] * 3 + ["liba.so"] * 2


def test_a_forked_child_is_a_process_of_its_own(record, api):
    trace = record(scenes(), "forks").upload(api)
    parent, child = trace.threads().values()
    assert parent["pid"] != child["pid"] and trace["errors"] == 0
    assert not trace.record.get("failingTid")
    assert last(trace, child["tid"])["function"] == "store"
    assert "work" in functions(trace, parent["tid"])


def test_the_child_of_a_threaded_process_may_start_threads(record, api):
    trace = record(scenes(), "threads_after_fork", "one", "two").upload(api)
    assert [row["name"] for row in trace.threads().values()][-2:] == ["one", "two"]
    assert trace["errors"] == 0


@pytest.mark.parametrize("backend, bits", [("emulator", 64), ("emulator", 32), ("translator", 64)])
@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_exec_goes_on_in_the_same_thread(record, api, bits, flags):
    alone = record(bare(bits)).upload(api).addresses()
    trace = record(scenes(), "replace", bare(bits), "name", flags=flags).upload(api)
    thread, = trace.threads().values()
    assert (trace["errors"], trace["warnings"], thread["name"]) == (0, [], "branches")
    assert trace.addresses()[-len(alone):] == alone and "replace" in functions(trace)


def test_a_program_may_exec_itself_through_proc(record, api):
    trace = record(scenes(), "replace", "/proc/self/exe", "again", "store").upload(api)
    assert last(trace)["function"] == "store"


def test_an_exec_that_fails_gives_the_kernels_error_and_no_warning(record, api, tmp_path):
    text = script(tmp_path / "text", "no interpreter\n")
    for arguments, message in [(["replace", "/nowhere", "x"], "No such file"),
                               (["replace", text, "x"], "Exec format error"),
                               (["replace", tmp_path, "x"], "Permission denied"),
                               (["bad_exec"], "Bad address")]:
        run = record(scenes(), *arguments)
        assert f"exec: {message}" in run.result.stderr and run.upload(api)["warnings"] == []


def test_a_script_is_traced_by_its_interpreter_to_the_child_that_crashed(record, api, tmp_path):
    path = script(tmp_path / "test.sh", f'#!/bin/sh -u\necho "$0" "$@"\n{scenes()} store\nexit 9\n')
    run = record(path, "a", "b")
    trace = run.upload(api)
    assert (run.result.returncode, run.result.stdout, trace["errors"]) == (9, f"{path} a b\n", 0)
    assert "/bin/sh" in trace.warnings()["script"] and "/bin/sh" in run.result.stderr
    assert last(trace, trace["failingTid"])["function"] == "store"


def test_interpreters_get_the_arguments_that_the_kernel_gives(record, tmp_path):
    script(tmp_path / "inner", "#! /bin/echo  one  argument \t\n")
    script(tmp_path / "outer", "#!./inner two")
    alone = subprocess.check_output(["./outer", "three"], cwd=tmp_path, text=True)
    assert record("./outer", "three", cwd=tmp_path).result.stdout == alone


@pytest.mark.parametrize("text, status, message", [
    ("#!/no/such/shell\n", 127, "/no/such/shell"), ("#!/bin/sh\r\n", 127, "Unix line endings"),
    ("\0\1", 126, "#!"), ("#!./script\n", 126, "deep"), ("\x7fELF", 126, "ELF")])
def test_what_cannot_run_gets_its_reason(record, tmp_path, text, status, message):
    result = record(script(tmp_path / "script", text), cwd=tmp_path).result
    assert result.returncode == status and message in result.stderr


def test_a_program_that_is_deleted_meanwhile_is_still_saved(record, api, tmp_path):
    shell = shutil.copy("/bin/sh", tmp_path / "shell")
    trace = record(shell, "-c", f"sleep 0.3; rm {shell}").upload(api)
    assert not shell.exists() and trace["errors"] == 0 and "missing-module" not in trace.warnings()


def test_threads_and_children_of_a_threaded_program(record, api):
    code = ("import subprocess, threading\n"
            "threads = [threading.Thread(target=subprocess.run, args=['true']) for _ in range(3)]\n"
            "[each.start() for each in threads], [each.join() for each in threads]")
    run = record(sys.executable, "-Sc", code, flags=["--buffer-size=64K"])
    trace = run.upload(api)
    assert (run.result.returncode, trace["errors"]) == (0, 0)
    assert [row["name"] for row in trace.threads().values()].count("true") == 3
