"""The source files that `record` keeps, `/source`, and a project's say in what is own code."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kit import problem, wait_until
from kit.emulated import Run

MAIN = """\
int twice(int), half(int);
int main(void)
{
    int sum = 0;
    for (int i = 0; i < 3; i++)
        sum += twice(i);
    if (sum < 0)
        sum = 1;
    return half(sum) - 3;
}
"""
FILES = {
    "main.c": MAIN.encode(),
    "src/util.c": b"\xef\xbb\xbf// caf\xe9\r\n// old Mac\rint twice(int n) { return 2 * n; }",
    "ext/util.c": b"int half(int n) { return n / 2; }\n",
    "src/idle.c": b"int idle(void) { return 0; }\n",
}
RAN = ["ext/util.c", "main.c", "src/util.c"]


def make(tree: Path, *flags: str, compiler: str = "gcc", cwd: Path | None = None) -> Path:
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    for name, data in FILES.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(data)
    cwd = cwd or tree
    cwd.mkdir(exist_ok=True)
    subprocess.run([compiler, "-g", "-w", *flags, *(tree / name for name in FILES), "-o", "app"],
                   cwd=cwd, check=True)
    return cwd / "app"


def record(program: Path, *flags: str | Path, cwd: Path | None = None, **options) -> Run:
    return Run(program, flags=flags, backend="translator", cwd=cwd or program.parent, **options)


def kept(run: Run) -> dict[str, dict]:
    """The bundle's source files by path, each with its `data`."""
    assert run.result.returncode == 0, run.result.stderr
    sources = json.loads((run.folder / "trace.json").read_text())["tracedepot"].get("sources", [])
    return {row["path"]: {**row, "data": (run.folder / row["file"]).read_bytes()}
            for row in sources}


def names(run: Run, tree: Path) -> list[str]:
    return sorted(os.path.relpath(path, tree) for path in kept(run))


@pytest.fixture(scope="module")
def app(tmp_path_factory) -> Path:
    return make(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def stored(app, shared_daemon):
    return record(app).upload(shared_daemon.api)


def test_a_file_has_its_text_and_counts(stored, app, api):
    reply = stored.json("/source", file="main.c")
    assert (reply["file"], reply["stale"], reply["utf8"]) == (f"{app.parent}/main.c", None, True)
    assert [line["text"] for line in reply["lines"]] == MAIN.splitlines()
    assert [reply["lines"][n - 1]["count"] for n in (1, 4, 6, 8)] == [None, 1, 3, 0]
    assert api.upload(stored.download()).json("/source", file="main.c") == reply


def test_lines_are_numbered_as_the_compiler_did(stored):
    reply = stored.json("/source", file="src/util.c")
    assert not reply["utf8"]
    assert [(line["text"][:9], line["count"]) for line in reply["lines"]] == [
        ("// caf\ufffd", None), ("// old Ma", None), ("int twice", 3)]


def test_the_list_has_what_ran(stored, app):
    first = stored.json("/source", limit=2)
    rest = stored.json("/source", cursor=first["nextCursor"])
    assert first["root"] == str(app.parent) and rest["nextCursor"] is None
    assert sorted(row["file"] for row in first["files"] + rest["files"]) == [
        f"{app.parent}/{name}" for name in RAN]


def test_a_tail_must_name_one_file(stored, trace):
    detail = problem(stored.get("/source", file="util.c"), 400)["detail"]
    assert "src/util.c" in detail and "ext/util.c" in detail
    for tail in "ain.c", "idle.c", "/etc/passwd":
        problem(stored.get("/source", file=tail), 404)
    problem(stored.get("/source", file="main.c", limit=1), 400)
    assert "no source" in problem(trace.get("/source", file="main.c"), 404)["detail"]
    assert trace.json("/source") == {"root": None, "files": [], "nextCursor": None}


def test_options_choose_the_files(app):
    tree = app.parent
    assert not kept(record(app, "--no-source"))
    assert names(record(app, "--source-root", tree / "src"), tree) == ["src/util.c"]
    assert names(record(app, cwd=tree / "ext"), tree) == RAN
    assert not kept(record(app, cwd=Path("/")))
    for flags in ("--source-root", tree / "nowhere"), ("--own", "/"), ("--not-own", "../x"):
        assert record(app, *flags).result.returncode == 2


def test_a_project_adjusts_own_code(app, api):
    run = record(app, "--own", "libc.so.6", env={"TRACEDEPOT_NOT_OWN": "ext,main.c"})
    assert names(run, app.parent) == ["src/util.c"]
    trace = run.upload(api)
    assert {row["function"] for row in trace.json("/profile", module="app")["functions"]
            if row["own"]} == {"twice"}
    assert {row["name"] for row in trace.json("/modules")["modules"] if row["own"]} == {
        "app", "libc.so.6"}


def test_a_program_without_debug_information_has_own_code(app, api, tmp_path):
    subprocess.run(["strip", "-g", app, "-o", tmp_path / "app"], check=True)
    rows = record(tmp_path / "app").upload(api).json("/profile")["functions"]
    assert {row["function"] for row in rows if row["own"]} - {None} == {"main", "twice", "half"}


def test_a_root_without_the_source_is_warned_of(app, stored, api, tmp_path):
    warning, = record(app, "--source-root", tmp_path).upload(api).record["warnings"]
    assert warning["code"] == "source-not-kept" and f"below {tmp_path};" in warning["detail"]
    assert not stored.record["warnings"]


def test_nothing_leaves_the_root_whatever_dwarf_names(tmp_path):
    tree = tmp_path / "tree"
    (tree / ".git").mkdir(parents=True)
    for path in tmp_path / "outside.c", tmp_path / "tree2.c", tree / ".env", tree / ".git/config":
        path.write_text("private\n")
    (tree / "link.c").symlink_to(tmp_path / "outside.c")
    (tree / "up").symlink_to(tmp_path)
    os.mkfifo(tree / "pipe.c")
    named = [tmp_path / "outside.c", "../tree2.c", "link.c", "up/outside.c", ".env", ".git/config",
             "pipe.c", "up", "/dev/zero"]
    (tree / "main.c").write_text("int main(void) {\nvolatile int n = 0;\n" + "".join(
        f'#line 1 "{name}"\nn++;\n' for name in named) + "}\n")
    for flags in [], [f"-ffile-prefix-map={tree}=."]:
        subprocess.run(["gcc", "-g", *flags, "main.c", "-o", "app"], cwd=tree, check=True)
        files = kept(record(tree / "app"))
        assert not any(b"private" in row["data"] for row in files.values())
        assert [Path(path).name for path in files] == ["main.c"]


@pytest.mark.parametrize("mark", [".git", "Makefile", "CMakeCache.txt"])
def test_the_root_is_found_from_a_build_folder(tmp_path, mark):
    tree = tmp_path / "tree"
    build = (tmp_path if mark == "CMakeCache.txt" else tree) / "build"
    program = make(tree, cwd=build)
    assert not kept(record(program))
    if mark == "CMakeCache.txt":
        (tree / "CMakeLists.txt").touch()
        (build / mark).write_text(f"# cache\r\nCMAKE_HOME_DIRECTORY:INTERNAL={tree}\r\n")
    else:
        (tree / mark).touch()
    assert names(record(program), tree) == RAN


@pytest.mark.parametrize("prefix", [".", "/nowhere/pkg-1.0"])
def test_rewritten_names_are_found(tmp_path, prefix):
    (tmp_path / ".git").mkdir()
    files = kept(record(make(tmp_path, f"-ffile-prefix-map={tmp_path}={prefix}",
                             cwd=tmp_path / "build")))
    assert len(files) == len(RAN)
    for path, row in files.items():
        assert [row["data"]] == [data for name, data in FILES.items() if path.endswith(name)]


def test_a_namesake_is_not_taken_for_a_librarys_file(tmp_path):
    program = make(tmp_path, f"-ffile-prefix-map={tmp_path}/ext=/nowhere/src")
    assert names(record(program), tmp_path) == ["main.c", "src/util.c"]


@pytest.mark.parametrize("compiler, touched, edited", [("gcc", "newer", "newer"),
                                                       ("clang", None, "differs")])
def test_a_file_that_changed_is_marked(tmp_path, compiler, touched, edited):
    program = make(tmp_path, "-gdwarf-5", compiler=compiler)
    (tmp_path / "main.c").write_text(MAIN + "\n")
    for name in "main.c", "ext/util.c":
        os.utime(tmp_path / name, (0, program.stat().st_mtime + 1))
    files = kept(record(program))
    assert [files[f"{tmp_path}/{name}"].get("stale") for name in RAN] == [touched, edited, None]


def test_a_file_past_the_limit_is_left_out_with_a_warning(tmp_path):
    program = make(tmp_path)
    os.truncate(tmp_path / "main.c", 9 << 20)
    run = record(program)
    assert names(run, tmp_path) == ["ext/util.c", "src/util.c"]
    assert "left out" in run.result.stderr


def test_a_collection_keeps_source(app, start_daemon):
    api = start_daemon("--allow-collect").api
    body = {"command": [str(app)], "directory": str(app.parent), "notOwn": ["ext"]}
    wrong = {**body, "own": ["/"], "sourceRoot": "/no/such"}
    faults = problem(api.post("/v1/collections", json=wrong), 400)["errors"]
    assert {fault["pointer"] for fault in faults} == {"/own/0", "/sourceRoot"}
    path = "/v1/collections/" + api.post("/v1/collections", json=body).json()["id"]
    trace = "/v1/traces/" + wait_until(lambda: api.json(path)["traceId"], "the trace")
    api.json(trace, wait=True)
    assert sorted(row["file"] for row in api.json(f"{trace}/source")["files"]) == [
        f"{app.parent}/main.c", f"{app.parent}/src/util.c"]
