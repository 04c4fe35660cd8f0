"""A trace that lacks part of its run says so, and never claims that some code did not run."""

import subprocess

import pytest

import kit
from kit import emulated
from kit.perf import PerfData

NOT_KEPT = "not in what was kept"
SOURCE = """\
volatile int sink;
void early(void) { sink = 1; }
void turn(int i) { if (i % 3) sink++; }
int main(void)
{
    early();
    for (int i = 0; i < 30000; i++)
        turn(i);
    return 0;
}
"""


@pytest.fixture(scope="module")
def runs(shared_daemon, tmp_path_factory):
    """One program's whole run, and the end of another."""
    folder = tmp_path_factory.mktemp("omissions")
    (folder / "early.c").write_text(SOURCE)
    subprocess.run(["gcc", "-g", "-o", "early", "early.c"], cwd=folder, check=True)
    return [emulated.Run(folder / "early", flags=["--psb-period=256", f"--buffer-size={size}"])
            .upload(shared_daemon.api) for size in ("4M", "4K")]


def halves(is_on):
    """A thread, and its packets from a PSB on, at which tracing is on or off."""
    thread = kit.record(kit.demo(), 3000, psb_period=128 if is_on else 10**6)
    if not is_on:
        thread.stream.psb()
        thread.run(500)
    return thread, thread.stream.data()[thread.stream.psb_offsets[1]:]


def test_a_whole_trace_has_no_caveat(runs):
    whole = runs[0]
    assert "wrapped" not in whole.warnings()
    page = whole.json("/threads/main/search", function="absent")
    assert (page["caveat"], page["hint"]) == (None, 'no function "absent" ran in this trace')
    assert whole.json("/profile")["caveat"] is None
    assert whole.json("/threads/main/step", direction="backward", **{"from": 0})["caveat"] is None
    assert whole.get("/coverage").text.startswith("TN:")


@pytest.mark.parametrize("query", [
    {"function": "early"}, {"line": "early.c:2"}, {"line": "other.c:2"}, {"address": "0x10"}])
def test_a_search_does_not_say_that_it_never_ran(runs, query):
    page = runs[1].json("/threads/main/search", **query)
    assert not page["matches"] and NOT_KEPT in page["hint"] and "lost its start" in page["caveat"]


def test_a_function_from_before_the_start_is_found_where_it_goes_on(runs):
    def search(function, **query):
        return runs[1].json("/threads/main/search", function=function, limit=100000, **query)

    assert not search("main")["matches"]
    names = [row["function"] for row in runs[1].read()[0]]
    page = search("main", ongoing="true")
    assert page["ongoing"] and [match["index"] for match in page["matches"]] == [
        i for i, name in enumerate(names) if name == "main" and (not i or names[i - 1] != name)]
    assert search("turn", ongoing="true") == search("turn")


def test_the_other_answers_have_the_caveat(runs):
    whole, end = runs
    assert NOT_KEPT in end.warnings()["wrapped"]
    caveat = end.json("/profile")["caveat"]
    assert NOT_KEPT in caveat
    assert end.get("/coverage").text.startswith(f"# {caveat}\nTN:")
    assert end.json("/export", count=1)["otherData"]["caveat"] == caveat
    step = "/threads/main/step"
    assert end.json(step, direction="backward", **{"from": 0})["caveat"] == caveat
    assert end.json(step, **{"from": -1}) == {"index": None, "complete": True, "lineless": False,
                                              "caveat": None}
    reply = whole.json("/diff", against=end.id)
    assert "early" in [line["function"] for line in reply["onlyHere"]]
    assert (reply["caveat"], reply["againstCaveat"]) == (None, caveat)


def test_a_list_by_function_tells_of_traces_that_it_may_miss(daemon, runs):
    whole, end = runs
    assert "caveat" not in daemon.api.json("/v1/traces", function="early", q=whole.id)
    assert "caveat" not in daemon.api.json("/v1/traces", q=end.id)
    page = daemon.api.json("/v1/traces", function="early", q=end.id)
    assert not page["traces"] and NOT_KEPT in page["caveat"]
    listed = kit.run_command("list", end.id, "--function", "early", "--server", daemon.url)
    assert NOT_KEPT in listed.stderr


def test_the_diff_command_shows_what_is_not_sure(daemon, runs):
    def diff(*traces):
        return kit.run_command("diff", *(each.id for each in traces), "--server", daemon.url).stdout

    whole, end = runs
    for text in diff(whole, end), diff(end, whole):
        assert NOT_KEPT in text and "only in" not in text
    assert "uncertain" in diff(end, end) and "uncertain" not in diff(whole, whole)


def test_the_recorder_marks_a_ring_that_wrapped(runs):
    marks = [run.download().description["processes"][0]["threads"][0]["tracedepot"].get("wrapped")
             for run in runs]
    assert marks == [None, True]


def test_a_ring_that_begins_at_a_psb_in_mid_run(api):
    thread, end = halves(is_on=True)
    bundle = kit.per_thread_bundle(thread)
    bundle.files["threads/100.intelpt_trace"] = end
    assert list(api.upload(bundle).warnings()) == ["wrapped"]


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("position", [0, 4096])
def test_what_only_perf_knew_survives_a_download(api, snapshot, position):
    thread, end = halves(is_on=False)
    perf = PerfData(timed=False, snapshot=snapshot)
    perf.start(thread)
    perf.packets(end, 100, position=position)
    trace = api.upload(perf.tar())
    for each in trace, api.upload(trace.download()):
        assert [warning["code"] for warning in each["warnings"]] == ["wrapped"] * bool(position)


def test_a_gap_has_a_caveat_too(api):
    thread = kit.record(kit.demo(), 3000, psb_period=128)
    bundle = kit.per_thread_bundle(thread)
    loss = {"offset": thread.stream.psb_offsets[2]}
    bundle.description["processes"][0]["threads"][0]["tracedepot"] = {"losses": [loss]}
    trace = api.upload(bundle)
    assert "wrapped" not in trace.warnings() and "has gaps" in trace.json("/profile")["caveat"]


def test_so_has_a_thread_that_was_not_traced(api, bundle):
    bundle.description["tracedepot"] = {"warnings": [{"code": "untraced-threads", "detail": "1"}]}
    assert "lacks some threads" in api.upload(bundle).json("/profile")["caveat"]
