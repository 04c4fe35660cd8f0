"""What a description says of its output, source files and project."""

import struct

import pytest

import kit
from kit import run_command
from kit.client import problem

OUTPUT = b"TDOUTPT1" + struct.pack("<3Q2I", 0, 0, 0, 3, 3) + b"hi\n"
PROJECT = {"root": "/src", "own": ["a"], "notOwn": ["b", "c"]}


@pytest.fixture
def attached(bundle: kit.Bundle) -> kit.Bundle:
    bundle.files.update({"out": OUTPUT, "x/a.c": b"int a;\n", "y/a.c": b"int b;\n"})
    bundle.description["tracedepot"] = {"output": "out", "project": PROJECT, "sources": [
        {"path": "/src/x/a.c", "file": "x/a.c"},
        {"path": "/src/y/a.c", "file": "y/a.c", "stale": "newer"}]}
    return bundle


def pointers(api: kit.Client, bundle: kit.Bundle) -> list[str]:
    faults = problem(api.post("/v1/traces", bundle.tar()), 422)["errors"]
    return sorted(fault["pointer"].removeprefix("/tracedepot/") for fault in faults)


def test_they_come_back_and_pass_fsck(start_daemon, attached):
    daemon = start_daemon()
    first, trace = (daemon.api.upload(attached.tar()) for _ in range(2))
    daemon.api.delete(f"/v1/traces/{first['id']}")
    back = kit.Bundle.unpack(trace.get("/bundle").content)
    kept = back.description["tracedepot"]
    assert kept["project"] == PROJECT and back.files[kept["output"]] == OUTPUT
    sources = kept["sources"]
    assert [(row["path"], back.files[row["file"]], row.get("stale")) for row in sources] == [
        ("/src/x/a.c", b"int a;\n", None), ("/src/y/a.c", b"int b;\n", "newer")]
    assert trace.json("/output?stream=stderr")["pieces"] == [
        {"stream": None, "tid": None, "index": None, "text": "hi\n"}]
    daemon.stop()
    assert run_command("fsck", "--data", daemon.data).returncode == 0


def test_each_fault_has_its_pointer(api, attached):
    attached.files.update({"out": OUTPUT[:-1], "large.c": bytes((8 << 20) + 1)})
    described = attached.description["tracedepot"]
    described["project"] = {"root": "", "own": [1], "notOwn": ["a"] * 257}
    described["sources"] += [{"path": "/src/x/a.c", "file": "large.c", "stale": True}, {}]
    assert pointers(api, attached) == [
        "output", "project/notOwn", "project/own/0", "project/root", "sources/2/file",
        "sources/2/path", "sources/2/stale", "sources/3/file", "sources/3/path"]


def test_they_may_be_deleted_from_a_bundle(api, attached):
    del attached.files["out"], attached.files["x/a.c"]
    trace = api.upload(attached.tar())
    assert [warning["code"] for warning in trace["warnings"]].count("missing-attachment") == 2
    kept = kit.Bundle.unpack(trace.get("/bundle").content).description["tracedepot"]
    assert "output" not in kept and [row["path"] for row in kept["sources"]] == ["/src/y/a.c"]


def test_push_takes_no_source_from_outside_the_folder(api, attached, tmp_path):
    (tmp_path / "private").write_text("not for the server\n")
    attached.description["tracedepot"]["sources"][0]["file"] = "../private"
    attached.write(tmp_path / "bundle")
    result = run_command("push", tmp_path / "bundle", "--server", api.url)
    assert result.returncode and "leads out of the bundle's folder" in result.stderr
