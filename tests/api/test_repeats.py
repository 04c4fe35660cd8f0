"""What the walker and the stack remember of a run must change no answer."""

from kit.emulated import Run, build


def answers(trace):
    return (trace["instructions"], trace["errors"], trace.json("/profile", limit=1000),
            trace.get("/profile", format="folded").text, trace.get("/coverage").text)


def test_a_run_that_repeats_itself_is_indexed_as_by_libipt(api, start_daemon):
    run = Run(build("repeats", "-O0"), backend="translator")
    walked, forced = run.upload(api), run.upload(start_daemon("--force-libipt").api)
    assert answers(walked) == answers(forced)
    calls = {row["function"]: row["calls"] for row in answers(walked)[2]["functions"]}
    assert (calls["left"], calls["right"], calls["marked"]) == (133, 67, 2000)
    assert calls["leaf"] == 2 * calls["pair"] > 2_000_000
