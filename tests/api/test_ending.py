"""How a run ended: the last source lines, and what `show` and `record --push` print."""

import itertools
import re

import pytest

from kit import problem, run_command
from kit.emulated import Run, build

LINES = "/threads/main/lines"
OWN_FRAME = r"^=> #\d+ +doomed`give_up \[inlined\] at .*doomed.c:9$"
LAST_LINE = r"^   .*doomed.c:9 in give_up$"


@pytest.fixture(scope="module")
def doomed(shared_daemon):
    return Run(build("doomed"), "x").upload(shared_daemon.api)


def test_the_last_lines_are_the_programs_own(doomed):
    page = doomed.json(LINES, count=2)
    assert [(row["function"], row["line"]) for row in page["lines"]] == [
        ("give_up", 8), ("give_up", 9)]
    assert doomed.json(LINES, at=page["next"], count=1)["lines"][0]["function"] == "main"
    assert {row["module"] for row in doomed.json(LINES)["lines"]} == {"doomed"}
    assert doomed.json(LINES, module="doomed") == doomed.json(LINES)
    assert doomed.json(LINES, at=0) == {"lines": [], "next": None}
    assert "nowhere" in problem(doomed.get(LINES, module="nowhere"), 404)["detail"]


def test_pages_of_lines_agree_with_the_instructions(doomed):
    rows = [row for row in doomed.read(fields="index,file,line")[0] if row["line"]]
    expected = [list(run)[-1] for _, run in
                itertools.groupby(rows, lambda row: (row["file"], row["line"]))]
    lines, at = [], -1
    while at is not None:
        page = doomed.json(LINES, at=at, count=len(expected) // 5 + 1, system=True)
        lines, at = page["lines"] + lines, page["next"]
    assert [{key: row[key] for key in rows[0]} for row in lines] == expected


def test_a_heading_names_the_inlined_function(doomed):
    index = doomed.json(LINES)["lines"][-1]["index"]
    text = doomed.get("/threads/main/instructions", start=index, count=1, format="text").text
    assert re.match(r"doomed`main \[inlined give_up\] at .*doomed.c:9\n", text)


def test_the_ending_is_the_last_stack_and_lines(doomed):
    assert doomed.json("/ending") == {
        "tid": doomed["mainTid"], "stack": doomed.json("/threads/main/stack", limit=30),
        "lines": doomed.json(LINES, count=10)["lines"], "otherThreads": [], "threads": 1,
        "examinedThreads": 1}


def test_replies_agree_on_own_code(doomed):
    def own(rows, key="function"):
        assert not all(row["own"] for row in rows)
        return {row[key] for row in rows if row["own"]}

    frames = doomed.json("/threads/main/stack")["frames"]
    assert own(frames) == {"give_up", "main"} and frames[-1]["function"] == "_start"
    assert own(doomed.json("/modules")["modules"], "name") == {"doomed"}
    profile = doomed.json("/profile")["functions"]
    assert own(profile, "module") == {"doomed"}
    assert own(profile) & {"main", "_start", "abort"} == {"main"}
    assert own(doomed.json("/threads/main/calls")["calls"]) == own(profile)


def test_show_points_at_the_programs_frame(doomed, daemon):
    text = run_command("show", doomed.id[:8], "--server", daemon.url).stdout
    for line in (f"/{doomed.id}$", "^Ended +killed by SIGABRT", "`abort", OWN_FRAME, LAST_LINE,
                 f"tracedepot explain .*{doomed.id}$"):
        assert re.search(line, text, re.M), text


def test_a_prefix_of_several_ids_is_refused(scripted):
    scripted.replies += [(200, {"traces": [{"id": "abcd01"}, {"id": "abcd02"}]})]
    result = run_command("delete", "abcd", "--server", scripted.url)
    assert result.returncode == 2 and "several traces" in result.stderr


def test_record_explains_only_a_failure(daemon):
    record = ["record", "--backend", "emulator", "--push", daemon.url, "--", build("doomed")]
    failing = run_command(*record, "x")
    assert failing.returncode == -6 and not failing.stdout
    assert re.search(r"^  in give_up at .*doomed.c:9\b", failing.stderr, re.M), failing.stderr
    assert "FAILED" not in run_command(*record).stderr
