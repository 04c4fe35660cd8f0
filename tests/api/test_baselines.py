"""Which passing runs the server offers to compare a trace with."""

import pytest

import kit
from kit.ftrace import small_tracefs


def upload(api, name, command, status=0, tags=(), warnings=(), **facts):
    bundle = kit.small_bundle()
    recording = {"command": command, **facts} | ({} if status is None else {"exitStatus": status})
    bundle.description["tracedepot"] = {"recording": recording, "warnings": list(warnings)}
    return api.upload(bundle, name=name, tag=list(tags))


def baselines(trace, **query):
    return [(each["trace"]["id"], each["likeness"])
            for each in trace.json("/baselines", **query)["baselines"]]


def chosen(trace):
    ids = [each["trace"]["id"] for each in trace.json("/baselines")["baselines"] if each["chosen"]]
    assert trace.json("/explanation")["baselines"] == ids
    return ids


def test_baselines_are_ranked_by_likeness_and_then_the_newest_first(start_daemon):
    api = start_daemon().api
    command = ["./t", "a", "b"]
    named = [upload(api, "unit", other) for other in (["./t", "a b"], ["./t", "ab"], [])]
    renamed = upload(api, "unit 2", command)
    both = [upload(api, "unit", command) for _ in range(2)]
    failing = upload(api, "unit", command, 1)
    for name, words, status in ("unit", command, 2), ("unit", command, None), ("Unit", ["./t"], 0):
        upload(api, name, words, status)

    wanted = [*((each.id, "name-and-command") for each in both[::-1]),
              *((each.id, "name") for each in named[::-1]), (renamed.id, "command")]
    for limit in range(1, len(wanted) + 2):
        assert baselines(failing, limit=limit) == wanted[:limit]
    assert failing.json("/baselines")["baselines"][0]["trace"] == api.json(both[1].path)
    assert baselines(both[1]) == wanted[1:6]
    assert chosen(failing) == [both[1].id, both[0].id]

    assert api.patch(renamed.path, json={"name": "unit"}).ok and api.delete(both[1].path).ok
    assert chosen(failing) == [both[0].id, renamed.id]


def test_the_target_branch_comes_first_and_another_pull_request_never(api):
    def run(*tags, status=0):
        return upload(api, "branches", ["./branches"], status, tags)

    pull = "branch:fix", "target-branch:stable", "default-branch:trunk"
    run("branch:other", "target-branch:stable")
    run("branch:stable", "target-branch:trunk")
    main = run("branch:main")
    best_first = [run("branch:stable"), run("branch:trunk"), run(*pull), run("branch:fix"), run()]
    failing = run(*pull, status=1)
    assert [id for id, _ in baselines(failing, limit=100)] == [each.id for each in best_first]
    for best in best_first:
        assert chosen(failing) == [best.id]
        assert api.patch(best.path, json={"tags": {"branch": "elsewhere"}}).ok
    assert chosen(failing) == []
    assert chosen(run("branch:fix", status=1)) == chosen(run(status=1)) == [main.id]


def test_three_are_chosen_and_later_runs_only_for_want_of_earlier_ones(api):
    def run(status=0):
        return upload(api, "times", ["./times"], status)

    first, passes, last = run(1), [run().id for _ in range(4)], run(1)
    run()
    assert chosen(first) == passes[:3]
    assert chosen(last) == passes[:0:-1]


def test_a_run_that_was_stopped_has_not_passed(api):
    upload(api, "stopped", ["./stopped"], timedOut=True)
    upload(api, "stopped", ["./stopped"], warnings=[{"code": "interrupted", "detail": "by a key"}])
    assert baselines(upload(api, "stopped", ["./stopped"], 1)) == []


@pytest.mark.parametrize("pairs, one, other", [
    (False, ["/ci/1", "sh", "-c", "./a"], ["/ci/1", "sh", "-c", "./b"]),
    (False, ["/ci/1", "/bin/sh", "/ci/1/a/run.sh"], ["/ci/1", "/bin/sh", "/ci/1/b/run.sh"]),
    (False, ["/ci/1/out", "env", "/ci/1/a/t"], ["/ci/1/out", "env", "/ci/1/b/t"]),
    (True, ["/ci/1/out", "/ci/1/out/t", "--in=/ci/1/data/x"],
     ["/w/b/2/out", "./t", "--in=../data/x"]),
    (True, ["/src", "sh", "-c", "cd /src/a && make"], ["/w/2", "sh", "-c", "cd /w/2/a && make"]),
    (True, ["/tmp/p", "/tmp/go-build1/b001/p.test", "-test.testlogfile=/tmp/go-build1/b001/log"],
     ["/tmp/p", "/tmp/go-build22/b040/p.test", "-test.testlogfile=/tmp/go-build22/b040/log"]),
    (True, ["/ci/1", "/ci/1/target/debug/deps/shop-0123456789abcdef"],
     ["/ci/2", "/ci/2/target/debug/deps/shop-fedcba9876543210"]),
    (True, ["/ci/1", "./u", "/tmp/tmp.Ab3dE6gH9j"], ["/ci/1", "./u", "/tmp/tmp.Zy8xW5vU2t"]),
])
def test_commands_pair_whatever_their_folders_but_not_by_their_shell(api, pairs, one, other):
    passing, failing = (upload(api, None, words[1:], status, directory=words[0])
                        for words, status in ((one, 0), (other, 1)))
    assert baselines(failing)[:1] == ([(passing.id, "name-and-command")] if pairs else [])


def test_runs_without_a_command_are_alike_by_name_alone(api):
    namesake, _ = upload(api, "unsaid", []), upload(api, "unsaid too", [])
    assert baselines(upload(api, "unsaid", [], 1)) == [(namesake.id, "name")]


def test_baselines_refuse_what_cannot_be_compared(api, trace):
    kit.problem(api.get("/v1/traces/0123456789abcdef/baselines"), 404)
    kit.problem(trace.get("/baselines", limit=0), 400)
    ftrace = api.upload(small_tracefs().tar())
    kit.problem(ftrace.get("/baselines"), ftrace.get("/threads").status_code)


def test_the_command_takes_the_first_baseline_and_says_if_it_is_less_alike(daemon):
    def diff(trace):
        return kit.run_command("diff", trace.id, "--server", daemon.url, check=True)

    api = daemon.api
    failing = upload(api, "nightly 2", ["./nightly"], 1)
    for name, command, note in (("nightly 1", ["./nightly"], "the same command"),
                                ("nightly 2", ["./nightly", "-v"], "the same name"),
                                ("nightly 2", ["./nightly"], None)):
        baseline = upload(api, name, command)
        result = diff(failing)
        assert f"against={baseline.id}" in result.stdout
        assert (note in result.stderr) if note else not result.stderr
