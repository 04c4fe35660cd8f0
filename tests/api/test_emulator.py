"""What holds for the emulator alone. test_software*.py have what it shares with the translator."""

import shutil
import signal
import subprocess

import pytest

import kit
from kit.emulated import Run, functions, last, scenes, script, symbol


def test_an_instruction_that_qemu_lacks_is_the_last(api):
    run = Run(scenes(), "unknown")
    assert run.result.returncode == -signal.SIGILL and "qemu" not in run.result.stderr
    assert int(last(run.upload(api))["address"], 16) == symbol("culprit_unknown")


def test_generated_code_is_a_gap_and_decoding_goes_on(api):
    trace = Run(scenes(), "generated").upload(api)
    assert trace.errors()[0]["cause"] == "unmapped-code"
    assert "work_switch" in functions(trace) and last(trace)["text"].strip() == "syscall"


@pytest.mark.parametrize("size, period", [("2M", 4096), ("8K", 1024)])
def test_the_psb_period_follows_the_ring(size, period):
    packets, = Run(scenes(), "calm", flags=["--buffer-size", size]).folder.rglob("*.intelpt_trace")
    segments = packets.read_bytes().split(kit.PSB)[1:-1]
    assert len(segments) > 5 and all(abs(len(each) - period) < 64 for each in segments)


def test_threads_past_the_total_limit_run_and_are_counted(api):
    run = Run(scenes(), "threads", *"abcd", flags=["--buffer-size=64K", "--total-size-limit=128K"])
    trace = run.upload(api)
    assert (run.result.returncode, len(trace.threads()), trace["errors"]) == (0, 2, 0)
    assert "3 of 5 threads" in trace.warnings()["untraced-threads"]


def test_a_sanitized_program_is_refused_or_else_named(api, tmp_path):
    program = tmp_path / "sanitized"
    subprocess.run(["gcc", "-fsanitize=address", "-xc", "-", "-o", program], check=True,
                   input=b"int main(void) { return 5; }")
    refused = Run(program).result
    assert refused.returncode == 126 and "sanitizer" in refused.stderr
    run = Run(scenes(), "replace", program, "name")
    assert run.result.returncode == 5
    assert f"{program} ran outside the emulator" in run.upload(api).warnings()["untraced-exec"]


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
