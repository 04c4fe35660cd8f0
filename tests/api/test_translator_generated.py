"""The translator's traces of programs that make or change code."""

from pathlib import Path

import pytest

from kit.bundle import Bundle
from kit.emulated import Run, build

ROUNDS = 300


def record(scene):
    return Run(build("jit", "-fno-inline"), scene, backend="translator")


@pytest.mark.parametrize("scene", ["in-place", "alias", "protect"])
def test_each_version_of_generated_code_is_shown_as_it_ran(api, scene):
    run = record(scene)
    trace = run.upload(api)
    assert (run.result.returncode, trace["errors"], trace.warnings()) == (0, 0, {})
    texts = [row["text"] for row in trace.read(fields="module,text", syntax="intel")[0]
             if row["module"] == "[generated]"]
    values = [int(text.split()[-1], 0) for text in texts if text.startswith("mov")]
    assert values == list(range(1, ROUNDS + 1))
    assert texts.count("nop") == sum(value % 3 for value in values)


def test_a_patch_is_inherited_and_undone(api):
    run = record("patch")
    trace = run.upload(api)
    assert (run.result.returncode, trace["errors"]) == (0, 0)
    calls = {row["function"]: row["calls"]
             for row in trace.json("/profile", limit=1000)["functions"]}
    assert (calls["original"], calls["replacement"]) == (4, 2)


def test_generated_code_may_turn_the_alignment_check_on(api):
    run = record("alignment")
    assert (run.result.returncode, run.upload(api)["errors"]) == (0, 0)


def test_a_crash_has_the_names_from_the_perf_map(api):
    run = record("named")
    pid = Bundle.read(run.folder).description["processes"][0]["pid"]
    Path(f"/tmp/perf-{pid}.map").unlink()
    frames = run.upload(api).json("/threads/main/stack", at=-1)["frames"]
    names = [frame["function"] for frame in frames]
    assert names[names.index("crash"):][:5] == ["crash", "inner", "outer", "crash_in_named_code",
                                                "main"]
