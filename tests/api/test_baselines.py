"""Which passing runs the server offers to compare a trace with."""

import kit
from kit.ftrace import small_tracefs


def upload(api, name, command, status=0):
    bundle = kit.small_bundle()
    recording = {"command": command} | ({} if status is None else {"exitStatus": status})
    bundle.description["tracedepot"] = {"recording": recording}
    return api.upload(bundle, name=name)


def baselines(trace, **query):
    return [(each["trace"]["id"], each["likeness"])
            for each in trace.json("/baselines", **query)["baselines"]]


def test_baselines_are_ranked_by_likeness_and_then_the_newest_first(start_daemon):
    api = start_daemon().api
    command = ["./t", "a", "b"]
    both = [upload(api, "unit", command) for _ in range(2)]
    failing = upload(api, "unit", command, 1)
    named = [upload(api, "unit", other) for other in (["./t", "a b"], ["./t", "ab"], [])]
    renamed = upload(api, "unit 2", command)
    kin = upload(api, "unit 3", ["/build/t"])
    for name, words, status in ("unit", command, 2), ("unit", command, None), ("Unit", ["./u"], 0):
        upload(api, name, words, status)

    wanted = [*((each.id, "name-and-command") for each in both[::-1]),
              *((each.id, "name") for each in named[::-1]), (renamed.id, "command"),
              (kin.id, "program")]
    for limit in range(1, len(wanted) + 2):
        assert baselines(failing, limit=limit) == wanted[:limit]
    assert failing.json("/baselines")["baselines"][0]["trace"] == api.json(both[1].path)
    assert baselines(both[1]) == wanted[1:6]

    assert api.patch(renamed.path, json={"name": "unit"}).ok and api.delete(both[1].path).ok
    assert baselines(failing, limit=2) == [(each.id, "name-and-command")
                                           for each in (renamed, both[0])]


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
    for name, command, note in (("nightly 0", ["./nightly", "-v"], "the same program"),
                                ("nightly 1", ["./nightly"], "the same command"),
                                ("nightly 2", ["./nightly", "-v"], "the same name"),
                                ("nightly 2", ["./nightly"], None)):
        baseline = upload(api, name, command)
        result = diff(failing)
        assert f"against={baseline.id}" in result.stdout
        assert (note in result.stderr) if note else not result.stderr
