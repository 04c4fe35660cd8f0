"""A signal that arrives in the translator's own code shows the program's exact state."""

import os

import pytest

from kit.emulated import Run, build

SIGNALS = 2000 * int(os.environ.get("TRACEDEPOT_TEST_ROUNDS", 1))
WRITABLE = ['-DSECTION=".section .rwx, \\"awx\\""', "-Wl,--no-warn-rwx-segments"]


@pytest.mark.parametrize("building, mode, flags", [
    ([], "plain", []), ([], "altstack", ["--psb-period=256"]),
    (["-DSTEPPED"], "nested", ["--no-tsc"]), (["-static"], "nested", ["--psb-period=256"]),
    (WRITABLE, "plain", [])],
    ids=["plain", "altstack", "stepped", "static", "writable"])
def test_every_context_is_exact_and_every_instruction_is_counted(api, building, mode, flags):
    run = Run(build("gauntlet", *building), SIGNALS, mode, backend="translator", flags=flags)
    assert run.result.returncode == 0, run.result
    trace = run.upload(api)
    assert (trace["errors"], trace["warnings"]) == (0, [])
    rows = {row["function"]: row for row in trace.json("/profile", limit=1000)["functions"]}
    assert rows["gauntlet"]["selfInstructions"] == int(run.result.stdout)
    assert rows["on_alarm"]["calls"] == SIGNALS


@pytest.mark.parametrize("how", ["slow", "posix", "once", "fast", "nested", "jump"])
def test_a_timer_that_ticks_faster_than_signals_are_passed_on_lets_the_program_run(api, how):
    run = Run(build("ticks"), how, backend="translator", flags=["--timeout=20s"])
    assert run.result.returncode == 0, run.result
    assert run.upload(api)["errors"] == 0
