"""GET /diff and its command, on optimised C++ and on Go."""

import functools
import random
import re
import shutil
import subprocess

import pytest

from kit.daemon import run_command
from kit.emulated import PROGRAMS, Run, build_with

SOURCE = (PROGRAMS / "tally.cc").read_text()
# None has a branch that depends on the options. The long one keeps a function from being inlined.
STATEMENTS = ["// note\n\n", "sink = 1;", "sink = has('-');", "sink = sink * 3;\n" * 30]


def line(name, source=SOURCE):
    return source[:source.index(f"// {name}\n")].count("\n") + 1


def edited(seed):
    chance = random.Random(seed)
    return re.sub("// edit", lambda _: chance.choice(STATEMENTS), SOURCE)


def forks(here, there, **query):
    reply = here.json("/diff", against=there.id, **query)
    return [(row["line"], row["count"], row["doubt"]) for row in reply["divergences"]]


@pytest.fixture(scope="module")
def run(shared_daemon, tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")

    @functools.cache
    def build(source, flags):
        folder = tmp_path_factory.mktemp("tally")
        (folder / "tally.cc").write_text(source)
        subprocess.run(["g++", "-O2", flags, "-o", "tally", "tally.cc"], cwd=folder, check=True)
        return folder / "tally"

    @functools.cache
    def record(options="-", source=SOURCE, flags="-g", size="64M"):
        program = build(source, flags)
        return Run(program, options, cwd=program.parent,
                   flags=["--psb-period=256", f"--buffer-size={size}"]).upload(shared_daemon.api)
    return record


@pytest.mark.parametrize("seed", range(2))
def test_edits_hide_no_divergence_and_make_none(run, seed):
    source = edited(seed)
    assert forks(run("-", source), run()) == forks(run(), run("-", source)) == []
    limit, rounds = forks(run("lr", source), run())
    assert limit == (line("limit", source), 5, None)
    # The compiler may end the loop by another test.
    assert rounds in [(line("rounds", source), 1, doubt) for doubt in (None, "optimiser")]


def test_inlined_headers_are_compared_only_if_named(run):
    assert forks(run("m"), run()) == []
    reply = run("m").json(f"/diff?against={run().id}&path=include/c%2B%2B")
    assert reply["divergences"]
    assert all("/include/c++/" in row["file"] for row in reply["divergences"])


def test_threads_are_paired_by_what_they_run(run):
    here, there = run("o"), run()
    reply = here.json("/diff", against=there.id)
    (_, a, b), (_, c, d) = sorted(here.threads()), sorted(there.threads())
    assert [(pair["tid"], pair["againstTid"]) for pair in reply["pairs"][1:]] == [(a, d), (b, c)]
    assert reply["divergences"] == []


@pytest.mark.parametrize("sizes", [("4K", "64M"), ("4K", "8K"), ("8K", "4K")])
def test_runs_that_lost_their_start_are_aligned(run, sizes):
    here, there = run("l", size=sizes[0]), run(size=sizes[1])
    assert "lost its start" in here.json("/diff", against=there.id)["caveat"]
    first = forks(here, there, tid="main")[0]
    assert (first[0], first[2]) == (line("limit"), "round")
    assert forks(run(size=sizes[0]), there) == forks(there, run(size=sizes[0])) == []


def test_the_command_takes_a_scope(run, shared_daemon):
    def lines(*options):
        result = run_command("diff", run("lr").id, run().id, "-s", shared_daemon.url, *options)
        assert result.returncode == 0, result.stderr
        return re.findall(r"#\d+ in .*tally.cc:(\d+)(.*)", result.stdout)

    limit, rounds = (str(line("limit")), " (5 times)"), (str(line("rounds")), "")
    assert lines() == lines("--module=tally", "--path=tally.cc") == [limit, rounds]
    assert lines("--tid=main") == [limit]
    assert lines("--from=stir") == [rounds]


def test_a_stripped_frame_is_a_module_and_an_offset(run, shared_daemon):
    here, there = run("l", flags="-s"), run(flags="-s")
    text = run_command("diff", here.id, there.id, "-s", shared_daemon.url).stdout
    fork = here.json("/diff", against=there.id)["divergences"][0]
    assert f" in tally+{fork['stack'][0]['moduleAddress']}" in text


def test_goroutines_are_followed_across_their_switches(shared_daemon):
    program = build_with("relay.go", "go", "build")
    here, there = (Run(program, word, backend="translator").upload(shared_daemon.api)
                   for word in ("late", "never"))
    reply = here.json("/diff", against=there.id)
    fork, = reply["divergences"]
    source = (PROGRAMS / "relay.go").read_text()
    assert (fork["line"], fork["certain"]) == (line("fork", source), True)
    assert len(reply["pairs"]) == 3 and all(pair["goroutine"] for pair in reply["pairs"])
    assert {pair["stopped"]["reason"] for pair in reply["pairs"]} == {"both-ended"}
