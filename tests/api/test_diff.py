"""GET /diff, on programs that the emulator records."""

import functools
import shutil
import subprocess

import pytest

from kit.client import problem
from kit.emulated import PROGRAMS, Run, build

SOURCE = (PROGRAMS / "forks.c").read_text()
MOVED = "int added(void)\n{\n\treturn 1;\n}\n" + SOURCE.replace("\nstatic ", "\n\n\nstatic ")


def line(name, source=SOURCE):
    return source[:source.index(f"// {name}\n")].count("\n") + 1


def places(rows):
    return [(row["function"], row["line"]) for row in rows]


def diff(here, there, **query):
    return here.json("/diff", against=there.id, **query)


def differences(reply):
    return reply["divergences"] + reply["onlyHere"] + reply["onlyThere"]


@pytest.fixture(scope="module")
def run(shared_daemon, tmp_path_factory):
    @functools.cache
    def compiled(source, flags):
        folder = tmp_path_factory.mktemp("forks")
        (folder / "forks.c").write_text(source)
        subprocess.run(["gcc", flags, "-pie", "-fPIE", "-Wl,-z,lazy", "-o", "forks", "forks.c"],
                       cwd=folder, check=True)
        return folder / "forks"

    @functools.cache
    def record(options="-", source=SOURCE, flags="-g", loader=(), keeps_source=True):
        program = compiled(source, flags)
        kept = [f"--source-root={program.parent}"] if keeps_source else ["--no-source"]
        return Run(*loader, program, options, flags=kept).upload(shared_daemon.api)
    return record


def test_equal_runs_have_no_difference(run):
    for other in run(), run("-x"):
        reply = diff(run(), other)
        assert not differences(reply)
        assert (reply["comparedBy"], reply["stopped"]["reason"]) == ("address", "both-ended")
        assert reply["stopped"]["index"] == run().page(count=0)["total"]


def test_it_takes_up_again_where_the_function_returns(run):
    here, there = run("12r"), run()
    reply = diff(here, there)
    assert places(reply["divergences"]) == [
        ("first", line("first")), ("recurse", line("recurse")), ("second", line("inlined"))]
    assert places(reply["onlyHere"]) == [
        ("second", line("inlined body")), ("first", line("first body")),
        ("first", line("again body"))]
    assert reply["onlyThere"] == []
    assert diff(there, here)["onlyThere"] == reply["onlyHere"]
    for row in reply["divergences"]:
        ours, theirs = (trace.page(start=index, count=2)["instructions"]
                        for trace, index in ((here, row["index"]), (there, row["againstIndex"])))
        assert ours[0]["offset"] == theirs[0]["offset"] and ours[0]["text"].startswith("j")
        assert ours[1]["offset"] != theirs[1]["offset"]
        assert row["stack"] == here.json("/threads/main/stack", at=row["index"])["frames"]
        assert row["certain"]


def test_a_difference_is_found_after_a_long_equal_stretch(api, tmp_path):
    source, program = PROGRAMS / "long_run.c", tmp_path / "long_run"
    subprocess.run(["gcc", "-g", "-o", program, source], check=True)
    here, there = (Run(program, *words).upload(api) for words in (("17001", "1"), ("99999", "0")))
    reply, text = diff(here, there), source.read_text()
    assert [(row["line"], row["count"]) for row in reply["divergences"]] == [
        (line("odd", text), 1), (line("parity", text), 1)]
    assert reply["stopped"]["reason"] == "both-ended"
    assert not differences(diff(here, here))


def test_a_difference_is_found_after_a_longjmp_and_a_long_call_in_a_library(api, tmp_path):
    library = tmp_path / "libprotect.so"
    shutil.copy(build("guarded", "-O0", "-DLIBRARY", "-shared", "-fPIC"), library)
    program = build("guarded", "-O0", "-Wl,--no-as-needed", library)
    here, there = (Run(program, word, backend="translator").upload(api) for word in "yn")
    reply = diff(here, there, module="guarded")
    choice = line("choice", (PROGRAMS / "guarded.c").read_text())
    assert places(reply["divergences"]) == [("outer", choice)]
    assert (reply["stopped"]["reason"], reply["stopped"]["certain"]) == ("both-ended", True)


@pytest.mark.parametrize("option", "qs")
def test_extra_callbacks_and_handlers_are_passed_over(run, option):
    for pair in (run(option + "2"), run()), (run(), run(option + "2")):
        reply = diff(*pair)
        assert places(reply["divergences"]) == [("second", line("inlined"))]
        assert reply["unpairedCalls"] > 0


def test_load_addresses_do_not_matter(run):
    here, there = run("2"), run(loader=("/lib64/ld-linux-x86-64.so.2",))
    assert len({module["loadAddress"] for trace in (here, there)
                for module in trace.json("/modules")["modules"] if module["name"] == "forks"}) == 2
    assert places(diff(here, there)["divergences"]) == [("second", line("inlined"))]


def test_lines_that_only_moved_do_not_count(run):
    reply = diff(run(source=MOVED), run())
    assert reply["comparedBy"] == "line" and not differences(reply)
    reply = diff(run("12", MOVED), run())
    assert places(reply["divergences"]) == [
        ("first", line("first", MOVED)), ("second", line("inlined", MOVED))]
    assert reply["onlyHereTotal"] == 3 and reply["onlyThere"] == []


@pytest.mark.parametrize("keeps_source", [True, False])
def test_an_edit_inside_a_function(run, keeps_source):
    run = functools.partial(run, keeps_source=keeps_source)
    commented = SOURCE.replace("// edit\n", "// edit\n\n\n")
    assert not differences(diff(run("1", commented), run("1")))
    edited = SOURCE.replace("// edit\n", "\n\tsink = 7 * has(flag); // new\n")
    reply = diff(run("1", edited), run("1"))
    assert places(reply["onlyHere"]) == [("first", line("new", edited))]
    assert reply["onlyThere"] == reply["divergences"] == [] and reply["unpairedCalls"] == 1
    assert diff(run("1"), run("1", edited))["onlyThere"] == reply["onlyHere"]
    fork, = diff(run("1", edited), run())["divergences"]
    assert (fork["line"], fork["certain"]) == (line("first", edited), True)
    assert places([fork["againstPlace"]]) == [("first", line("first"))]


def test_the_source_marks_the_lines_that_differ(run):
    edited = SOURCE.replace("// edit\n", "\n\tsink = 7 * has(flag); // new\n")
    here = run("1", edited)
    lines = here.json("/source", file="forks.c", against=run("1").id)["lines"]
    assert [at for at, row in enumerate(lines, 1) if row["changed"]] == [line("new", edited)]
    unknown = here.json("/source", file="forks.c", against=run("1", keeps_source=False).id)
    assert not any("changed" in row for row in unknown["lines"])
    assert "file" in problem(here.get("/source", against=here.id), 400)["detail"]


def test_a_build_without_lines_is_compared_by_function(run):
    reply = diff(run("r"), run(flags="-g0"))
    assert reply["comparedBy"] == "function"
    assert [row["function"] for row in differences(reply)] == ["recurse"]


def test_other_threads(run):
    here, there = run("t"), run()
    assert diff(here, there, tid="main")["divergences"] == []
    workers = {"tid": max(here.threads()), "againstTid": max(there.threads())}
    for query in {}, workers:
        reply = diff(here, there, **query)
        fork, = reply["divergences"]
        assert fork["line"] == line("first")
        for row in fork, reply["pairs"][fork["pair"]]:
            assert workers.items() <= row.items()


def test_a_system_library_is_compared_if_named(run):
    reply = diff(run("q"), run(), module="libc.so.6")
    assert {row["module"] for row in differences(reply)} == {"libc.so.6"}


def test_an_early_end(run):
    assert diff(run("k"), run())["stopped"]["reason"] == "ended-here"
    assert diff(run(), run("k"))["stopped"]["reason"] == "ended-there"


def test_limits(run):
    reply = diff(run("12r"), run(), limit=2, lineLimit=1)
    assert (len(reply["divergences"]), reply["stopped"]["reason"]) == (2, "limit")
    assert (len(reply["onlyHere"]), reply["onlyHereTotal"]) == (1, 3)


def test_a_start_in_mid_run_must_line_up(run):
    here, there = run("12"), run()
    fork = diff(here, there)["divergences"][1]
    reply = diff(here, there, start=fork["index"])
    assert (reply["divergences"], reply["stopped"]["reason"]) == ([], "unaligned")
    again, = diff(here, there, start=fork["index"],
                  againstStart=fork["againstIndex"])["divergences"]
    assert again == {**fork, "certain": False, "doubt": "round"}


def test_a_start_from_a_function(run):
    reply = diff(run("12"), run(), **{"from": "recurse"})
    assert [(row["line"], row["certain"]) for row in reply["divergences"]] == [
        (line("inlined"), True)]
    assert len(reply["pairs"]) == 1


def test_a_gap_is_no_divergence(api, run):
    bundle = run().download()
    raw = run().get("/threads/main/raw").content
    name, = (name for name, data in bundle.files.items() if data == raw)
    # Damage where tracing is off, as in a system call, is no thread's error.
    for size in range(100, 200, 10):
        bundle.files[name] = raw[:-2 * size] + b"\x02\xff" * size
        damaged = api.upload(bundle)
        if damaged.errors():
            break
    reply = diff(damaged, run())
    assert (reply["divergences"], reply["stopped"]["reason"]) == ([], "gap")
    assert not differences(diff(damaged, damaged))


def test_bad_requests(run):
    trace = run()
    assert "against" in problem(trace.get("/diff"), 400)["detail"]
    assert "nope" in problem(trace.get("/diff", against=trace.id, module="nope"), 400)["detail"]
    for name in "path", "from":
        reply = trace.get(f"/diff?against={trace.id}&{name}=orks")
        assert "orks" in problem(reply, 400)["detail"]
    problem(trace.get("/diff", against="nope"), 404)
    problem(trace.get("/diff", against=trace.id, againstTid=1), 404)
