"""In the real GDB, a trace stops where the live program does, and runs backwards too."""

import functools
import itertools
import re

import pytest

import kit
from kit.debugger import (at, debugged, line, live, needs_gdb, noting, places, replay, stops)
from kit.emulated import Run, build_with

pytestmark = needs_gdb
levels = pytest.mark.parametrize("level", ["-O0", "-O2"])


@pytest.fixture(scope="module")
def scene(shared_daemon):
    """scene(level, *arguments) gives a trace of debugged.c."""
    @functools.cache
    def record(level: str, *arguments: str, flags: tuple[str, ...] = ()) -> kit.Trace:
        return Run(debugged(level), *arguments, flags=flags,
                   backend="translator").upload(shared_daemon.api)
    return record


@levels
def test_steps_stop_where_they_do_live(scene, level):
    walks = [f"python walk({seed}, {commands})" for seed, commands in enumerate(
        (["step"], ["step", "step", "next", "next", "finish", "until", "nexti", "stepi"]))]
    expected = stops(live([debugged(level), "tour"], "break tour",
                          *(each for walk in walks for each in ("run", walk))))
    assert {"scale", "fibonacci", "count", "apply"} <= {stack[0][0] for stack in expected}
    commands = (each for walk in walks for each in ("reverse-continue", walk))
    assert stops(replay(scene(level, "tour"), "break tour", *commands)) == expected


def test_reverse_next_undoes_next(scene):
    found = places(replay(scene("-O0", "tour"), f"tbreak {at('tour')}", "reverse-continue",
                          "python note()", *noting(*["next"] * 8, *["reverse-next"] * 8)))
    assert found == found[::-1] and len(set(found)) == 9


@levels
def test_backtraces_equal_live_ones_both_ways(api, level):
    """Through exceptions, longjmp, signals on another stack, and tail calls."""
    program = build_with("stacks.cpp", "g++", level, "-g", "-w", "-static-libstdc++")
    expected = stops(live([program], "break probe", "run", "python note()",
                          "python note_every_hit('continue')"))
    found = stops(replay(Run(program, backend="translator").upload(api), "break probe",
                         "python note_every_hit('reverse-continue')",
                         "python note_every_hit('continue')"))
    assert len(expected) > 30
    assert found == expected[::-1] + expected


def test_next_and_finish_keep_to_their_frame_in_a_recursion(scene):
    text = replay(scene("-O0", "tour"), f"tbreak {at('recursion')}", "reverse-continue",
                  *noting("step", "next", "next", "next", "reverse-next", "reverse-finish"),
                  f"tbreak {at('leaf')}", *noting("continue"), "up", *noting("finish"),
                  *noting("reverse-step"), "up", *noting("reverse-finish"))
    first, second, recursion = line("first"), line("second"), line("recursion")
    assert places(text) == [
        ("fibonacci", first - 2, 3), ("fibonacci", first, 3), ("fibonacci", second, 3),
        ("fibonacci", second + 1, 3), ("fibonacci", second, 3), ("tour", recursion, 2),
        ("fibonacci", line("leaf"), 5), ("fibonacci", first, 3), ("fibonacci", second + 3, 4),
        ("tour", recursion, 2)]
    assert "Value returned" not in text


def test_reverse_stepi_undoes_stepi_through_the_plt(scene):
    found = stops(replay(scene("-O0", "tour"), f"tbreak {at('tour')}", "reverse-continue",
                         "python note()", *noting(*["stepi"] * 14, *["reverse-stepi"] * 14)))
    assert found == found[::-1] and "scale@plt" in {stack[0][0] for stack in found}
    assert {stack[-1][0] for stack in found} == {"main"}


def test_reverse_step_goes_back_through_a_library_and_its_lazy_binding(scene):
    found = places(replay(scene("-O0", "tour"), f"tbreak {at('again')}", "reverse-continue",
                          *noting(*["reverse-step"] * 6)))
    assert [name for name, _ in itertools.groupby(place[0] for place in found)][-2:] \
        == ["scale", "tour"]
    assert found[-1][1] in (line("tour"), line("tour") - 1)


@levels
def test_loops_and_recursions_take_few_requests(scene, level):
    trace = scene(level, "loops", "100000")
    text = replay(trace, f"tbreak {at('loops')}", "reverse-continue", f"tbreak {at('done')}",
                  "set debug remote on", "next 50", "python note()", f"tbreak {at('loops')}",
                  "reverse-next 50", "python note()")
    assert [place[1] for place in places(text)] == [line("done"), line("loops")]
    assert 10 < len(re.findall(r"Sending packet: \$(?:vCont;|b[sc])", text)) < 400


def test_a_breakpoint_within_a_call_stops_next_unless_it_is_ignored(scene):
    found = places(replay(scene("-O0", "tour"), f"tbreak {at('recursion')}", "reverse-continue",
                          f"break {at('leaf')}", "ignore 2 100", *noting("next"),
                          f"tbreak {at('recursion')}", *noting("reverse-continue"),
                          "ignore 2 0", *noting("next")))
    assert [place[1] for place in found] == [line("inlined"), line("recursion"), line("leaf")]


def test_dprintf_prints_within_a_step_and_a_finish(scene):
    text = replay(scene("-O0", "tour"), f"tbreak {at('recursion')}", "reverse-continue",
                  f'dprintf {at("leaf")},"a leaf\\n"', "next", "reverse-finish")
    assert text.count("a leaf") == 6


def test_steps_pass_a_handler_and_follow_a_longjmp(scene):
    text = replay(scene("-O0", "detours"), f"tbreak {at('raise')}", "reverse-continue",
                  *noting("next", "next", "next", "next"), "tbreak on_signal",
                  *noting("reverse-continue"), "tbreak escape", "continue", *noting("finish"))
    assert [place[1] for place in places(text)] == [
        line(each) for each in ("setjmp", "escape", "setjmp", "landed", "handler", "setjmp")]


def test_threads_take_their_turns_in_the_order_of_time(scene):
    trace = scene("-O0", "relay")
    note = ("python print('turn', gdb.selected_thread().ptid[1], "
            "len(gdb.selected_inferior().threads()))")
    text = replay(trace, note, "break take_turn",
                  *["reverse-continue", note] * 6, "reverse-continue", note,
                  *["continue", note] * 2, "thread 1", "bt", "delete", "finish", "python note()")
    turns = [tuple(map(int, each)) for each in re.findall(r"^turn (\d+) (\d+)", text, re.M)]
    main, third, second = (tid for tid, _ in turns[:3])
    assert main == trace["mainTid"] and {main, second, third} == set(trace.threads())
    assert [tid for tid, _ in turns] == [main, *[third, second, main] * 2, main, main, second]
    assert [turns[0][1], turns[4][1], turns[7][1]] == [1, 3, 1]
    assert re.search(r" in relay \(\)", text) and stops(text)[0][-1][0] == "main"
    assert text.count("No more reverse-execution history") == 1


def test_a_wrapped_ring_ends_cleanly_at_both_ends(scene):
    trace = scene("-O0", "loops", "100000", flags=("--buffer-size", "64K"))
    text = replay(trace, *noting("reverse-continue", "reverse-stepi", "finish", "continue"),
                  "continue")
    first, same, outer, last = stops(text)
    assert first == same and first[0][0] == "fibonacci" and len(outer) == len(first) - 1
    assert last[-1][0] == "main" and text.count("No more reverse-execution history") == 4


@levels
def test_what_is_not_known_is_unavailable(scene, level):
    text = replay(scene(level, "tour"), f"tbreak {at('count')}", "reverse-continue",
                  "print sink", "print total", "print $sp", "print $rax", "up",
                  "print total", "print &total", "print rounds")
    assert re.findall(r"^\$\d+ = (.*)", text, re.M) == ["<unavailable>"] * 7, text
    assert "0xfa4e" not in text


def test_watchpoints_and_conditions_are_refused(scene):
    text = replay(scene("-O0", "tour"), "watch sink", "break twice if value > 1",
                  'break twice if $_caller_is("apply")', "break twice if $sp < 1",
                  *noting("reverse-continue"))
    assert "breakpoint 3 is disabled" in text
    assert "a watchpoint needs values" in text
    assert "breakpoint 1 is disabled: its condition needs values" in text
    assert [frame[0] for frame in stops(text)[0]] == ["twice", "apply", "tour", "main"]


def test_it_begins_at_the_crash_that_a_handler_passed_on(scene):
    text = replay(scene("-O0", "handled", flags=("--keep-memory",)), "python note()", "print sink")
    assert places(text)[0][:2] == ("fault", line("fault")) and "$1 = 99" in text


def test_it_begins_with_the_values_after_a_sanitizers_report(api, tmp_path):
    program = build_with("passed.cpp", "g++", "-g", "-w", "-fsanitize=undefined",
                         "-fno-sanitize-recover")
    run = Run("env", f"UBSAN_OPTIONS=abort_on_error=1:log_path={tmp_path}/log", program,
              "undefined", flags=["--keep-memory"], backend="translator")
    assert "$1 = 117 'u'" in replay(run.upload(api), "print *way")


def test_kept_values_are_there_at_the_failure_alone(scene):
    text = replay(scene("-O0", "crash", flags=("--keep-memory",)), "print sink", "print *label",
                  "print $_siginfo._sifields._sigfault.si_addr", "thread 2", "print *role",
                  "thread 1", "reverse-next", "print sink", "continue", "print sink",
                  "monitor goto -500", "print sink", "monitor failure", "frame function main",
                  "print *argv[1]")
    assert re.findall(r"^\$\d+ = (.*)", text, re.M) == [
        "99", "108 'l'", "(void *) 0xa0", "119 'w'", "<unavailable>", "99", "<unavailable>",
        "99 'c'"], text
