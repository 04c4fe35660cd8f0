"""The explanation's faulting address and arguments, against GDB on the same program run live."""

import json
import re

import pytest

import kit
from kit.emulated import PROGRAMS, build_with
from kit.memory import gdb, keep

CHAIN = {"fail", "folded", "aggregates", "scalars", "forgetful", "twice", "main"}


def program(command):
    return build_with("passed.cpp", *command.split(), "-g", "-w", "-no-pie", "-fno-exceptions",
                      "-Wl,--as-needed")


def comparable(value):
    """The stack lies elsewhere in each run."""
    if value is None or value == "<optimized out>":
        return None
    value = re.sub(r"0x7f\w{10}", "STACK", value).replace("<optimized out>", "<unavailable>")
    return value if re.search(r"= [^<{]|^[^{]", value) else None


def live(path, way):
    text = gdb("-x", PROGRAMS / "arguments.py", "--args", path, way)
    if "ptrace" in text:
        pytest.skip("this host cannot run the program under ptrace")
    return {(name.partition("(")[0], key): comparable(value)
            for name, values in reversed(json.loads(text.partition("\nframes ")[2].splitlines()[0]))
            for key, value in values.items()}


def failure_of(api, path, way, *flags):
    return keep(path, way, flags=flags).upload(api).json("/explanation")["failures"][0]


def arguments(failure):
    return {(frame["function"].partition("(")[0], each["name"]): comparable(each["value"])
            for frame in reversed(failure["stack"]) for each in frame.get("arguments", [])}


@pytest.mark.parametrize("command, way", [
    ("g++ -O0", "segv"), ("g++ -O2", "segv"), ("clang++ -O0", "segv"), ("clang++ -O2", "segv"),
    ("g++ -O2 -gdwarf-4", "assert"), ("g++ -O2", "null call"), ("g++ -O0", "handled")])
def test_arguments_equal_those_of_gdb(api, command, way):
    failure = failure_of(api, program(command), way)
    ours, theirs = arguments(failure), live(program(command), way)
    assert {function for function, _ in ours} >= CHAIN
    assert all(frame["own"] for frame in failure["stack"] if "arguments" in frame)
    assert failure.get("faultAddress") == {"assert": None, "null call": "0x0"}.get(way, "0x1234")
    # After the tail calls, main's 11 and 22 would be wrong, though GDB may show them.
    assert (ours.pop(("twice", "first")), ours.pop(("twice", "second"))) \
        == ((None, None) if "-O2" in command else ("1011", "23"))
    known = {key: value for key, value in ours.items() if value}
    assert known == {key: theirs[key] for key in known}
    # Clang gives this one by a conversion of types, which is not followed.
    assert {key for key in ours if theirs.get(key)} - set(known) <= {("scalars", "yes")}
    assert len(known) >= (14 if "-O2" in command else 22)


@pytest.mark.parametrize("command", ["g++ -O0", "g++ -O2"])
def test_a_handler_that_passes_the_signal_on_hides_nothing(api, command):
    plain = failure_of(api, program(command), "segv")
    for way in "raise again", "fault again":
        failure = failure_of(api, program(command), way)
        assert (failure["function"], failure["line"]) == (plain["function"], plain["line"])
        assert arguments(failure)["fail", "where"] == "0x1234"
    assert failure["faultAddress"] == "0x1234"


def test_split_dwarf_gives_them_without_optimisation(api):
    ours = arguments(failure_of(api, program("g++ -O0 -gsplit-dwarf"), "segv"))
    assert (ours["scalars", "tint"], ours["folded", "depth"]) == ("GREEN", "-4")


def test_an_address_that_the_processor_does_not_name_is_worked_out(api):
    failure = failure_of(api, program("g++ -O2"), "wild")
    assert failure["faultAddress"] == arguments(failure)["fail", "where"] == "0x7878787878787878"


def test_an_overflow_in_a_prologue_shows_no_stale_value(api):
    failure = failure_of(api, program("g++ -O0"), "overflow")
    depths, marks = zip(*([each["value"] for each in frame["arguments"]]
                          for frame in failure["stack"][:5]), strict=True)
    assert set(marks[1:]) == {"321"} and marks[0] in (None, "321")
    assert depths[0] in (None, str(int(depths[1]) + 1)) and int(depths[1]) == int(depths[4]) + 3


def test_a_hang_has_them(api):
    failure = failure_of(api, program("g++ -O0"), "loop", "--timeout=1s", "--buffer-size=64K")
    if not (failure["function"] or "").startswith("fail"):
        pytest.skip("the machine is too busy")
    assert arguments(failure)["fail", "ratio"] == "0.25" and "faultAddress" not in failure


def test_explain_prints_them_and_a_jobs_log_does_not(api, tmp_path):
    recorded = kit.run_command("record", "--keep-memory", "--push", api.url, "--summary",
                               tmp_path / "summary", "--", program("g++ -O0"), "segv")
    url = re.search(r"the trace is at (\S+)", recorded.stderr)[1]
    printed = kit.run_command("explain", url, check=True).stdout
    assert "\nFaulting address: 0x1234\n" in printed
    assert "where = 0x1234, ratio = 0.25, share = -1.5, dead = 41\n" in printed
    others = [recorded.stderr, (tmp_path / "summary").read_text(),
              kit.run_command("show", url, check=True).stdout, api.get("/v1/failures").text]
    assert "FAILED" in others[0] and "FAILED" in others[1]
    assert not any("ratio = " in text or "Faulting" in text for text in others)
