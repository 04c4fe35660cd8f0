"""A test that fails or hangs in a worker thread: what the API and the commands make of it."""

import re

import pytest

from kit import run_command
from kit.emulated import Run, build


def record(api, mode, *flags):
    return Run(build("racers", "-O0"), mode, flags=flags).upload(api)


@pytest.fixture(scope="module")
def runs(shared_daemon):
    return record(shared_daemon.api, "a"), record(shared_daemon.api, "p")


def test_threads_pair_up_in_the_order_of_creation(runs):
    failing, passing = runs
    pairs = list(zip(sorted(failing.threads()), sorted(passing.threads())))
    reply = failing.json("/diff", against=passing.id)
    assert (reply["tid"], reply["againstTid"]) == pairs[2]
    assert [(row["function"], row["line"]) for row in reply["divergences"]] == [("work", 10)]
    swapped = passing.json("/diff", against=failing.id)
    assert (swapped["againstTid"], swapped["tid"]) == pairs[2]
    for tid, other in pairs:
        assert failing.json("/diff", against=passing.id, tid=tid)["againstTid"] == other
        assert failing.json("/diff", against=passing.id, againstTid=other)["tid"] == tid


def test_the_diff_command_finds_a_passing_run(runs, daemon):
    failing, passing = runs
    result = run_command("diff", failing.id[:8], "--server", daemon.url)
    assert result.stdout == run_command("diff", failing.id, passing.id, "-s", daemon.url).stdout
    assert re.search(r"went another way.*\n +#\d+ in racers`work at .*racers.c:10\n", result.stdout)
    assert result.stdout.count("no divergence found") == 2
    assert re.search(f"only in {failing.id}:\n.*racers.c:11 in work\n", result.stdout)
    alone = run_command("diff", passing.id, "--server", daemon.url)
    assert alone.returncode == 1 and "--keep-passing" in alone.stderr


def test_the_diff_command_begins_with_the_thread_that_failed_in_either_run(runs, daemon):
    failing, passing = runs
    reply = passing.json("/diff", against=failing.id)
    text = run_command("diff", passing.id, failing.id, "-s", daemon.url).stdout
    pairs = re.findall(r"^Thread (\d+) against (\d+)", text, re.MULTILINE)
    assert pairs[0] == (str(reply["tid"]), str(failing["failingTid"]))
    assert sorted(int(tid) for tid, _ in pairs) == sorted(passing.threads())


def test_a_search_in_the_wrong_thread_says_so(runs):
    search = "/threads/main/search"
    assert "/threads" in runs[1].json(search, function="work")["hint"]
    assert runs[0].json(search, function="work")["hint"] is None
    assert runs[1].json(search, function="work", **{"from": 0})["hint"] is None


def test_show_says_where_a_hung_worker_is(daemon):
    trace = record(daemon.api, "h", "--timeout=2s")
    text = run_command("show", trace.id, "--server", daemon.url).stdout
    others = text.partition("Where the other threads were:\n")[2].partition("\n\n")[0]
    assert re.fullmatch(rf" +{max(trace.threads())} racers`work at .*racers.c:13, in \w*mutex_lock",
                        others), text
