"""Under the emulator a command behaves as it does alone, and what it starts or loads is traced."""

import shutil
import subprocess
import sys

import pytest

import kit
from kit.daemon import environment
from kit.emulated import Run, bare, functions, last, scenes

AWKWARD = {"Z": "a,b=c\nd", "A": "", "QEMU_STRACE": "1", "QEMU_UNSET_ENV": "Z", "GUEST_X": "1",
           "LD_LIBRARY_PATH": "/nowhere", "G_DEBUG": "help"}


def script(path, text):
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("before", [[], ["replace", "{program}", "-another name"]])
def test_arguments_environment_streams_and_status_pass_through(before):
    command = ["./scenes", *(word.format(program=scenes()) for word in before),
               "echo", "", "-E", "a b,c", "--"]
    options = {"cwd": scenes().parent, "input": "from stdin\n"}
    alone = subprocess.run(command, env=environment(AWKWARD), capture_output=True, text=True,
                           **options)
    traced = Run(*command, env=AWKWARD, **options).result
    messages = [line for line in traced.stderr.splitlines(True)
                if not line.startswith("tracedepot:")]
    assert (traced.returncode, traced.stdout, messages) == (3, alone.stdout, ["from stdin\n"])


def test_threads_have_names_and_the_one_that_crashed_is_blamed(api):
    trace = Run(scenes(), "threads", "first", "doomed").upload(api)
    tids = {row["name"]: tid for tid, row in trace.threads().items()}
    assert list(tids) == ["scenes", "first", "doomed"] and trace["errors"] == 0
    assert trace["failingTid"] == tids["doomed"]
    assert last(trace, tids["doomed"])["function"] == "store"
    assert "work_copy" in functions(trace, tids["first"])


def test_threads_past_the_total_limit_run_and_are_counted(api):
    run = Run(scenes(), "threads", *"abcd", flags=["--buffer-size=64K", "--total-size-limit=128K"])
    trace = run.upload(api)
    assert (run.result.returncode, len(trace.threads()), trace["errors"]) == (0, 2, 0)
    assert "3 of 5 threads" in trace.warnings()["untraced-threads"]


@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_libraries_that_take_turns_at_an_address_are_told_apart(api, tmp_path, flags):
    paths = [tmp_path / f"lib{name}.so" for name in "ab"]
    for nops, path in enumerate(paths, 1):
        source = f"FUNCTION entry; .skip {nops}, 0x90; ret; END entry\n"
        path.write_bytes(kit.assemble(source, path.name, link="shared").data)
    trace = Run(scenes(), "libraries", *paths, paths[0], flags=flags).upload(api)
    rows = trace.read(fields="function,module")[0]
    assert trace["errors"] == 0
    assert [row["module"] for row in rows if row.get("function") == "entry"] == \
        ["liba.so"] * 2 + ["libb.so"] * 3 + ["liba.so"] * 2


def test_a_forked_child_is_a_process_of_its_own(api):
    trace = Run(scenes(), "forks").upload(api)
    parent, child = trace.threads().values()
    assert parent["pid"] != child["pid"] and trace["errors"] == 0
    assert not trace.record.get("failingTid")
    assert last(trace, child["tid"])["function"] == "store"
    assert "work" in functions(trace, parent["tid"])


def test_the_child_of_a_threaded_process_may_start_threads(api):
    trace = Run(scenes(), "threads_after_fork", "one", "two").upload(api)
    assert [row["name"] for row in trace.threads().values()][-2:] == ["one", "two"]
    assert trace["errors"] == 0


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("flags", [[], ["--no-tsc"]])
def test_exec_goes_on_in_the_same_thread(api, bits, flags):
    alone = Run(bare(bits)).upload(api).addresses()
    trace = Run(scenes(), "replace", bare(bits), "name", flags=flags).upload(api)
    thread, = trace.threads().values()
    assert (trace["errors"], trace["warnings"], thread["name"]) == (0, [], "branches")
    assert trace.addresses()[-len(alone):] == alone and "replace" in functions(trace)


def test_a_program_may_exec_itself_through_proc(api):
    trace = Run(scenes(), "replace", "/proc/self/exe", "again", "store").upload(api)
    assert last(trace)["function"] == "store"


def test_an_exec_that_fails_gives_the_kernels_error_and_no_warning(api, tmp_path):
    text = script(tmp_path / "text", "no interpreter\n")
    for arguments, message in [(["replace", "/nowhere", "x"], "No such file"),
                               (["replace", text, "x"], "Exec format error"),
                               (["replace", tmp_path, "x"], "Permission denied"),
                               (["bad_exec"], "Bad address")]:
        run = Run(scenes(), *arguments)
        assert f"exec: {message}" in run.result.stderr and run.upload(api)["warnings"] == []


def test_a_sanitized_program_is_refused_or_else_named(api, tmp_path):
    program = tmp_path / "sanitized"
    subprocess.run(["gcc", "-fsanitize=address", "-xc", "-", "-o", program], check=True,
                   input=b"int main(void) { return 5; }")
    refused = Run(program).result
    assert refused.returncode == 126 and "sanitizer" in refused.stderr
    run = Run(scenes(), "replace", program, "name")
    assert run.result.returncode == 5
    assert f"{program} ran outside the emulator" in run.upload(api).warnings()["untraced-exec"]


def test_a_script_is_traced_through_its_interpreter_to_the_child_that_crashed(api, tmp_path):
    path = script(tmp_path / "test.sh", f'#!/bin/sh -u\necho "$0" "$@"\n{scenes()} store\nexit 9\n')
    run = Run(path, "a", "b")
    trace = run.upload(api)
    assert (run.result.returncode, run.result.stdout, trace["errors"]) == (9, f"{path} a b\n", 0)
    assert "/bin/sh" in trace.warnings()["script"] and "/bin/sh" in run.result.stderr
    assert last(trace, trace["failingTid"])["function"] == "store"


def test_interpreters_get_the_arguments_that_the_kernel_gives(tmp_path):
    script(tmp_path / "inner", "#! /bin/echo  one  argument \t\n")
    script(tmp_path / "outer", "#!./inner two")
    alone = subprocess.check_output(["./outer", "three"], cwd=tmp_path, text=True)
    assert Run("./outer", "three", cwd=tmp_path).result.stdout == alone


@pytest.mark.parametrize("text, status, message", [
    ("#!/no/such/shell\n", 127, "/no/such/shell"), ("#!/bin/sh\r\n", 127, "Unix line endings"),
    ("\0\1", 126, "#!"), ("#!./script\n", 126, "deep"), ("\x7fELF", 126, "ELF")])
def test_what_cannot_run_gets_its_reason(tmp_path, text, status, message):
    result = Run(script(tmp_path / "script", text), cwd=tmp_path).result
    assert result.returncode == status and message in result.stderr


def test_a_program_that_is_deleted_meanwhile_is_still_saved(api, tmp_path):
    shell = shutil.copy("/bin/sh", tmp_path / "shell")
    trace = Run(shell, "-c", f"sleep 0.3; rm {shell}").upload(api)
    assert not shell.exists() and trace["errors"] == 0 and "missing-module" not in trace.warnings()


def test_threads_and_children_of_a_threaded_program(api):
    code = ("import subprocess, threading\n"
            "threads = [threading.Thread(target=subprocess.run, args=['true']) for _ in range(3)]\n"
            "[each.start() for each in threads], [each.join() for each in threads]")
    run = Run(sys.executable, "-Sc", code, flags=["--buffer-size=64K"])
    trace = run.upload(api)
    assert (run.result.returncode, trace["errors"]) == (0, 0)
    assert [row["name"] for row in trace.threads().values()].count("true") == 3


def test_the_plugin_is_found_where_a_package_puts_it(tmp_path):
    home = tmp_path / "with space, comma"
    for folder in "bin", "lib/tracedepot":
        (home / folder).mkdir(parents=True)
    command = [shutil.copy(kit.BINARY, home / "bin"), "record", "--backend=emulator",
               "--on-failure", "true"]
    without = subprocess.run(command, capture_output=True, text=True)
    assert without.returncode == 125 and "tracedepot-qemu.so is missing" in without.stderr
    shutil.copy(kit.BINARY.with_name("tracedepot-qemu.so"), home / "lib/tracedepot")
    subprocess.run(command, check=True)


def test_a_qemu_that_cannot_start_is_not_blamed_on_the_command(tmp_path):
    script(tmp_path / "qemu-x86_64", "#!/no/such/shell\n")
    result = Run("/bin/true", env={"PATH": str(tmp_path)}).result
    assert result.returncode == 125 and "qemu-x86_64" in result.stderr


def test_a_qemu_without_plugins_is_refused(tmp_path):
    script(tmp_path / "qemu-x86_64", "#!/bin/sh\nexit 1\n")
    result = Run("/bin/true", env={"PATH": str(tmp_path)}).result
    assert result.returncode == 125 and "QEMU 7.2 with plugins" in result.stderr


@pytest.mark.parametrize("flags, message", [
    (["--per-cpu"], "takes Intel PT"), (["--buffer-size=5G"], "at most 4 GiB"),
    (["--buffer-size=1M", "--total-size-limit=64K"], "less than one buffer")])
def test_settings_that_the_emulator_cannot_meet_are_refused(flags, message):
    result = Run("echo", "ran", flags=flags).result
    assert result.returncode in (2, 125) and message in result.stderr and not result.stdout
