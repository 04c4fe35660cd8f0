"""Outcomes, and /v1/failures: one failure across builds."""

import contextlib
import datetime
import json
import random
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

import pytest

import kit
from kit import emulated, released
from kit.bundle import Bundle
from kit.client import Client, expect, problem
from test_baselines import upload
from test_commands import ESCAPES, fail, succeed
from test_contract import check_reply

# Its argument picks the checks that fail. Each message has values that differ from run to run.
SHOP = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <assert.h>
%(above)s
static void test_totals(int bug)
{
    int ok = bug != 1;
    fprintf(stderr, "pid %%d has %%p\\n", getpid(), malloc(bug));
    %(within)s
    assert(ok);
    ok = bug != 2;
    assert(ok);
    assert(bug !=%(gap)s3);
    *(bug == 4 ? NULL : &ok) = 0;
}
int main(void)
{
    test_totals(atoi(getenv("BUG")));
}
"""


def groups(api: Client, **query: object) -> list[dict]:
    reply = expect(api.get("/v1/failures", **query), 200)
    check_reply(reply)
    return reply.json()["failures"]


def ids(api: Client, **query: object) -> list[str]:
    return [each["id"] for each in api.json("/v1/traces", **query)["traces"]]


def build_shop(folder: Path, flag: str, **edits: str) -> Path:
    folder.mkdir()
    (folder / "shop.c").write_text(SHOP % ({"above": "", "within": "", "gap": " "} | edits))
    subprocess.run(["cc", "-g", flag, "shop.c", "-o", "shop"], cwd=folder, check=True)
    return folder / "shop"


def run_shop(api: Client, shop: Path, bug: int, *tags: str, flags: Iterable[str] = ()) -> kit.Trace:
    run = emulated.Run(shop, backend="translator", flags=flags, cwd=shop.parent,
                       env={"BUG": str(bug)})
    return api.upload(Bundle.read(run.folder), tag=list(tags))


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Two checkouts of one program, with edits above and within its test."""
    folder = tmp_path_factory.mktemp("shops")
    return (build_shop(folder / "old", "-O0"),
            build_shop(folder / "new", "-Og", above="void f(int ok)\n{\n    assert(ok);\n}\n",
                       within="/* new */\n    puts(\"checking\");\n", gap="\n           "))


def test_a_check_keeps_its_signature_and_has_it_alone(start_daemon, shops):
    api = start_daemon().api
    bugs = 1, 2, 3, 4
    old, new = ([run_shop(api, shop, bug, f"commit:{name}", f"branch:b-{name}") for bug in bugs]
                for shop, name in zip(shops, ("c1", "c2")))
    listed = groups(api)[::-1]
    assert [group["traces"] for group in listed] == [[b.id, a.id] for a, b in zip(old, new)]
    for group, first, last in zip(listed, old, new):
        assert first["firstFailure"]["line"] < last["firstFailure"]["line"]
        assert last["firstFailure"].items() <= group.items()
        failure = last.json("/explanation")["failures"][0]
        assert all(group[key] == failure[key]
                   for key in ("test", "kind", "message", "function", "file", "line"))
        assert (group["firstSeen"], group["lastSeen"]) == (first["createdAt"], last["createdAt"])
        assert (group["commits"], group["branches"]) == (["c2", "c1"], ["b-c2", "b-c1"])
        assert (group["count"], group["flaky"], group["lastPass"]) == (2, False, None)
        assert ids(api, signature=group["signature"]) == group["traces"]
        assert groups(api, signature=group["signature"]) == [group]

    passing = run_shop(api, shops[1], 0, "commit:c1")
    assert (passing["outcome"], passing["firstFailure"]) == ("passed", None)
    assert {(each["flaky"], each["lastPass"]["id"]) for each in groups(api)} == {(True, passing.id)}
    expect(api.post(old[0].path + "/reindex", wait=True), 200)
    assert groups(api)[-1]["traces"] == listed[0]["traces"]


def test_without_source_the_message_tells_checks_apart(api, shops):
    def signature(shop: Path, bug: int) -> str:
        return run_shop(api, shop, bug, flags=["--no-source"])["firstFailure"]["signature"]

    assert signature(shops[0], 1) == signature(shops[1], 1) != signature(shops[0], 3)


def test_one_rule_says_what_has_passed(start_daemon):
    api = start_daemon().api
    stopped = [{"code": "interrupted", "detail": "by SIGTERM"}]
    runs = {"passed": [upload(api, "t", ["./t"])],
            "failed": [upload(api, "t", ["./t"], 3), upload(api, "t", ["./t"], timedOut=True),
                       upload(api, "t", ["./t"], None, warnings=stopped, signal="SIGTERM")],
            "unknown": [upload(api, "t", ["./t"], None),
                        upload(api, "t", ["./t"], warnings=stopped)]}
    for outcome, traces in runs.items():
        assert ids(api, outcome=outcome) == [each.id for each in traces[::-1]]
        for trace in traces:
            assert trace["outcome"] == trace.json("/explanation")["outcome"] == outcome
            assert bool(trace["firstFailure"]) == (outcome == "failed")
    offered = runs["failed"][0].json("/baselines")["baselines"]
    assert [each["trace"]["id"] for each in offered] == ids(api, outcome="passed")
    assert sum(group["count"] for group in groups(api)) == len(runs["failed"])


def test_flaky_takes_a_pass_of_the_same_command_on_the_same_commit(start_daemon):
    api = start_daemon().api
    for tags in [], ["commit:1", "os:a"]:
        upload(api, "t", ["./t"], 1, tags)
    for name, command, tags in (("t", "./t", []), ("t", "./t", ["commit:2"]),
                                ("t", "./u", ["commit:1"]), ("other", "./t", ["commit:1"])):
        upload(api, name, [command], 0, tags)
    assert groups(api, flaky=True) == [] and len(groups(api, flaky=False)) == 1
    passing = upload(api, "t", ["./t"], 0, ["commit:1", "os:b"])
    group, = groups(api, flaky=True)
    assert (sum(group["history"]["failed"]), sum(group["history"]["passed"])) == (2, 3)
    day = (datetime.datetime.fromisoformat(group["lastSeen"])
           - datetime.datetime.fromisoformat(group["history"]["from"])).days
    assert day >= 28 and group["history"]["failed"][day]
    assert groups(api, flaky=True, tag="os:a") == []
    expect(api.delete(passing.path), 204)
    assert groups(api, flaky=True) == []


def test_a_flaky_rerun_is_listed_until_its_failure_is_recorded(start_daemon):
    api = start_daemon().api
    rerun = upload(api, "t", ["./t"], 0, ["flaky:true", "commit:1"])
    group, = groups(api)
    assert (group["kind"], group["flaky"], group["traces"]) == ("unrecorded", True, [rerun.id])
    assert ids(api, signature=group["signature"]) == [rerun.id]
    failing = upload(api, "t", ["./t"], 1, ["commit:2"])
    assert [(each["flaky"], each["traces"]) for each in groups(api)] == [(True, [failing.id])]
    expect(api.patch(rerun.path, json={"tags": {"flaky": None}}), 200)
    assert [each["flaky"] for each in groups(api)] == [False]
    assert ids(api, signature=group["signature"]) == []
    expect(api.patch(failing.path, json={"tags": {"flaky": "true"}}), 200)
    assert [each["flaky"] for each in groups(api)] == [True]


def test_among_several_tests_a_flaky_rerun_counts_only_on_its_commit(start_daemon):
    api = start_daemon().api
    program = emulated.build_with("failing/mocka.c", "cc", "-g", "-Wl,--no-as-needed", "-lcmocka")
    run_shop(api, program, 0, "commit:1")
    rerun = upload(api, program.name, [program.name], 0, ["flaky:true", "commit:2"])
    unrecorded, *recorded = groups(api)
    assert unrecorded["kind"] == "unrecorded"
    assert {(each["flaky"], each["lastPass"]["id"]) for each in recorded} == {(False, rerun.id)}
    expect(api.patch(rerun.path, json={"tags": {"commit": "1"}}), 200)
    assert [each["flaky"] for each in groups(api)] == [True] * len(recorded)


def test_groups_follow_uploads_retagging_and_deletion(start_daemon):
    api, chance, runs = start_daemon().api, random.Random(18), {}

    def tags() -> dict[str, str]:
        return {"commit": f"c{chance.randrange(30)}", "branch": chance.choice(["main", "'<b>"])}

    def check(**query: str) -> None:
        kept = [(id, *run) for id, run in reversed(runs.items())
                if not query or query["tag"] in map(":".join, run[2].items())]
        passes = {(name, its["commit"]) for _, name, failure, its in kept if not failure}
        wanted = []
        for signature in dict.fromkeys(failure for _, _, failure, _ in kept if failure):
            failed = {id: its for id, _, failure, its in kept if failure == signature}
            commits = list(dict.fromkeys(its["commit"] for its in failed.values()))
            wanted.append({
                "signature": signature, "count": len(failed), "traces": list(failed)[:10],
                "commits": commits[:10], "commitCount": len(commits),
                "branches": list(dict.fromkeys(its["branch"] for its in failed.values())),
                "flaky": any((runs[id][0], its["commit"]) in passes for id, its in failed.items())})
        listed, cursor = [], {}
        while cursor is not None:
            page = api.json("/v1/failures", limit=1, **query, **cursor)
            listed += page["failures"]
            cursor = page["nextCursor"] and {"cursor": page["nextCursor"]}
        assert [{key: each[key] for key in wanted[0]} for each in listed] == wanted

    for step in range(96):
        id = chance.choice(list(runs)) if runs else None
        if step % 6 == 4:
            runs[id][2].update(tags())
            expect(api.patch(f"/v1/traces/{id}", json={"tags": runs[id][2]}), 200)
        elif step % 6 == 5:
            expect(api.delete(f"/v1/traces/{id}"), 204)
            del runs[id]
        else:
            name, its = chance.choice("ab"), tags()
            bundle = kit.small_bundle(100 + 7 * chance.randrange(12))
            bundle.description["tracedepot"] = {
                "recording": {"command": [name], "exitStatus": chance.choice([0, 1, 1])}}
            trace = api.upload(bundle, name=name, tag=list(map(":".join, its.items())))
            runs[trace.id] = name, (trace["firstFailure"] or {}).get("signature"), its
        if step % 7 == 4:
            check()
            check(tag="branch:main")
    assert len(groups(api)) > 1 and max(each["count"] for each in groups(api)) > 10


def test_an_expired_trace_leaves_its_group(start_daemon):
    api = start_daemon("--retain-grace", "1ms").api
    first, second = (upload(api, "t", ["./t"], 1) for _ in range(2))
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=1)
    expect(api.patch(first.path, json={"expiresAt": soon.isoformat()}), 200)
    kit.wait_until(lambda: api.get(first.path).status_code == 404, "the trace to expire")
    group, = groups(api)
    assert (group["count"], group["firstSeen"]) == (1, second["createdAt"])


def test_the_commands_list_failures_and_outcomes(start_daemon, shops):
    daemon = start_daemon()

    def printed(*words: str) -> str:
        return succeed(*words, "--server", daemon.url).stdout

    assert "No failures found" in succeed("failures", "--server", daemon.url).stderr
    first, last, passing = (run_shop(daemon.api, shop, bug, f"commit:{commit}", "branch:main")
                            for shop, bug, commit in zip((*shops, shops[1]), (1, 1, 0), "122"))
    signature = last["firstFailure"]["signature"]
    assert re.fullmatch(rf"""{signature}  check in test_totals at shop.c:\d+  FLAKY
  \| .*Assertion `ok' failed.
  2 runs of 2 commits on main
  first seen  \S+  {first.id}  shop on main at 1
  last seen   \S+  {last.id}  shop on main at 2
  last pass   \S+  {passing.id}  shop on main at 2
""", printed("failures"))
    assert [json.loads(printed("failures", signature, "--json"))] == groups(daemon.api)
    assert printed("failures", "--flaky", "--tag=commit:1") == ""
    for option in "--outcome=failed", f"--signature={signature}":
        assert re.findall(r"^(\w+) .*FAILED: check in test_totals", printed("list", option),
                          re.M) == [last.id, first.id]
    assert json.loads(printed("list", "--outcome=passed", "--json"))["id"] == passing.id
    assert "passed" in fail(2, "list", "--outcome=green", "--server", daemon.url)


def test_a_failure_does_not_command_the_terminal(scripted):
    run = dict.fromkeys(["id", "name", "branch", "commit"], ESCAPES)
    group = dict.fromkeys(["signature", "kind", "test", "message", "file"], ESCAPES)
    scripted.replies.append((200, {"failures": [group | {"branches": [ESCAPES], "last": run}]}))
    text = succeed("failures", "--server", scripted.url).stdout
    assert "title" in text and text.replace("\n", "").isprintable()


def test_search_finds_a_place_in_a_trace_and_a_function_across_them(daemon, shops):
    def search(*words: str) -> subprocess.CompletedProcess:
        return succeed("search", *words, "--server", daemon.url)

    failing, passing = (run_shop(daemon.api, shops[0], bug, "suite:search") for bug in (1, 0))
    index = failing.json("/threads/main/search", function="test_totals")["matches"][0]["index"]
    assert re.fullmatch(rf"Thread {failing['mainTid']} #{index} in shop`test_totals at .*"
                        r", called by shop`main at .*shop.c:19\n",
                        search(failing.id, "test_totals").stdout)
    match = json.loads(search(passing.id, "shop.c:12", "--json").stdout)
    assert match["frames"][0]["line"] == 12
    assert search(passing.id, match["frames"][0]["address"]).stdout.count("\n") == 1
    assert "No match" in search(failing.id, "shop.c:12").stderr
    assert "test_totals" in search(failing.id, "test_totlas").stderr
    lines = search(passing.id, "shop.c:9", "--all").stdout.splitlines()
    assert search(passing.id, "shop.c:9", "--backward").stdout.splitlines() == lines[::-1]

    across = "test_totals", "--tag=suite:search"
    assert [row.split()[0] for row in search(*across).stdout.splitlines()[1:]] == [
        passing.id, failing.id]
    assert json.loads(search(*across, "--outcome=failed", "--json").stdout)["id"] == failing.id
    assert "a trace before the line" in fail(2, "search", "shop.c:12", "--server", daemon.url)


def test_search_stops_at_its_limit(daemon, trace):
    indexes = [each["index"] for each in
               trace.json("/threads/main/search", function="parse")["matches"]]
    for limit in len(indexes) - 1, len(indexes):
        result = succeed("search", daemon.url + trace.path, "parse", f"--limit={limit}")
        assert list(map(int, re.findall(r"#(\d+)", result.stdout))) == indexes[:limit]
        assert ("There are more" in result.stderr) == (limit < len(indexes))


@pytest.mark.parametrize("path", ["/v1/failures", "/v1/traces"])
def test_a_malformed_signature_is_refused(api, path):
    for signature in "abc", "0" * 12, "g" * 12, "0x0123456789", "0123456789abc":
        assert "12 hex digits" in str(problem(api.get(path, signature=signature), 400))


@pytest.mark.local_folder
def test_traces_of_a_release_get_outcomes_and_signatures(tmp_path):
    answers = released.unpack(tmp_path, "45ccaa7-runs")
    with contextlib.closing(kit.Daemon(tmp_path)) as daemon:
        daemon.start()
        api = daemon.api
        api.session.headers["Authorization"] = f"Bearer td_{answers['tokens']['active']}"
        traces = [kit.Trace(api, record).refresh() for record in api.json("/v1/traces")["traces"]]
        for outcome in "passed", "failed", "unknown":
            assert ids(api, outcome=outcome) == [
                each.id for each in traces if each["outcome"] == outcome]
        assert ids(api, outcome="passed") == ids(api, q="passes")
        assert [each["count"] for each in groups(api, flaky=True)] == [2]
        failed = {each.id: each["firstFailure"] for each in traces if each["outcome"] == "failed"}
        assert len(failed) == 3 and all(each["kind"] != "unknown" for each in failed.values())
        assert {(id, group["signature"]) for group in groups(api) for id in group["traces"]} == {
            (id, failure["signature"]) for id, failure in failed.items()}
