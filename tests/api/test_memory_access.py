"""Kept memory leaves the server only with the scope `memory`, and stays as long as its trace."""

import contextlib
import hashlib
import json
import shutil

import pytest

import kit
from kit.client import expect
from kit.memory import SECRET, Kept, keep, remains
from test_access import bearer, create


@pytest.fixture(scope="module")
def run():
    return keep(remains(), "fault")


@pytest.fixture(scope="module")
def locked(tmp_path_factory, run):
    """A daemon with that run as its `trace`, and `secrets` by their scopes."""
    with contextlib.closing(kit.Daemon(tmp_path_factory.mktemp("locked"))) as daemon:
        daemon.start()
        daemon.trace = run.upload(daemon.api)
        daemon.kept = Kept(daemon.trace)
        daemon.secrets = {scopes: create(daemon.data, scopes.replace(",", "-"), scopes)
                          for scopes in ("read", "read,memory", "admin")}
        yield daemon


def test_only_the_scope_reads_it(locked):
    trace, path = locked.trace, locked.kept.path
    reader = bearer(locked.secrets["read"])
    assert trace.json(headers=reader)["recording"]["hasMemory"]
    for route in "/memory", path + "/core", path + "/bytes":
        assert "scope 'memory'" in kit.problem(trace.get(route, headers=reader), 403)["detail"]
    for scopes in "read,memory", "admin":
        headers = bearer(locked.secrets[scopes])
        assert SECRET in trace.get(path + "/core", headers=headers).content
        assert SECRET in trace.get("/bundle", headers=headers).content
        assert SECRET not in trace.get("/bundle", headers=headers, start=-10).content
    for query in {}, {"compact": True}, {"start": -10}:
        reply = expect(trace.get("/bundle", headers=reader, **query), 200)
        assert SECRET not in reply.content and b'"hasMemory"' not in reply.content
    assert SECRET.decode() not in locked.log()


def test_no_cache_gives_values_to_a_reader(locked):
    def ask(route, scopes, **headers):
        headers |= bearer(locked.secrets[scopes])
        return expect(locked.trace.get(route, headers=headers), 200)

    for route in "/bundle", "/explanation":
        whole = ask(route, "read,memory")
        plain = ask(route, "read", **{"If-None-Match": whole.headers["ETag"]})
    assert whole.json()["failures"][0]["faultAddress"] == "0x1234" and '"arguments"' in whole.text
    assert "faultAddress" not in plain.text and '"arguments"' not in plain.text
    assert "values-withheld" in plain.text and "values-withheld" not in whole.text


def test_pull_keeps_it_private_and_push_brings_it_back(locked, api, tmp_path):
    url = locked.api.url + locked.trace.path
    for scopes in "read", "read,memory":
        folder = tmp_path / scopes
        pulled = kit.run_command("pull", "--server", locked.api.url, "--token",
                                 locked.secrets[scopes], url, folder, check=True)
        assert "scope 'memory'" in pulled.stderr and folder.stat().st_mode & 0o077 == 0
        pushed = kit.run_command("push", "--server", api.url, "--wait", folder, check=True)
        trace = kit.Trace(api, api.json("/v1/traces/" + pushed.stdout.split()[0].split("/")[-1]))
        assert trace["recording"].get("hasMemory", False) == (scopes != "read")
    assert Kept(trace).process == locked.kept.process
    assert "\nMemory    kept" in kit.run_command("show", api.url + trace.path, check=True).stdout


@pytest.mark.parametrize("has_server", [True, False])
def test_the_folder_that_ci_publishes_has_none(locked, api, tmp_path, has_server):
    artifacts, private = tmp_path / "artifacts", tmp_path / "private"
    private.mkdir()
    refused = ["--push", locked.api.url, "--token", locked.secrets["read"]]
    result = kit.run_command("record", "--keep-memory", "--on-failure", "--fallback-dir", artifacts,
                             *refused * has_server, "--", remains(), "fault",
                             env={"TMPDIR": str(private)})
    (published,), (whole,) = artifacts.iterdir(), private.glob("tracedepot-??????")
    assert f"{published} without its memory" in result.stderr
    assert f"tracedepot push {whole}" in result.stderr and whole.stat().st_mode & 0o077 == 0
    assert not any(SECRET in file.read_bytes() for file in published.rglob("*") if file.is_file())
    plain = api.upload(kit.Bundle.read(published))
    assert "hasMemory" not in plain["recording"] and "missing-attachment" not in plain.warnings()
    assert api.upload(kit.Bundle.read(whole))["recording"]["hasMemory"]


@pytest.fixture
def copy(run, tmp_path):
    """That run's folder, and its core file."""
    folder = shutil.copytree(run.folder, tmp_path / "copy")
    return folder, *folder.glob("memory/*")


def test_a_bundle_whose_core_was_deleted_has_no_memory(api, copy):
    folder, core = copy
    core.unlink()
    trace = api.upload(kit.Bundle.read(folder))
    assert "hasMemory" not in trace["recording"] and "missing-attachment" in trace.warnings()


@pytest.mark.parametrize("damage, reason", [
    ("cut", "damaged or cut short"), ("text", "no core file"), ("pid", "it is of process")])
def test_a_wrong_core_is_refused(api, copy, damage, reason):
    folder, core = copy
    description = json.loads((folder / "trace.json").read_text())
    description["tracedepot"]["memory"][0]["pid"] += damage == "pid"
    (folder / "trace.json").write_text(json.dumps(description))
    whole = core.read_bytes()
    core.write_bytes({"cut": whole[:-1], "text": b"text"}.get(damage, whole))
    refusal = kit.problem(api.post("/v1/traces", kit.Bundle.read(folder)), 422)
    assert reason in json.dumps(refusal) and "/tracedepot/memory/0/file" in json.dumps(refusal)


@pytest.mark.local_folder
def test_it_is_backed_up_checked_and_freed_with_its_trace(start_daemon, run, tmp_path):
    daemon = start_daemon()
    trace = run.upload(daemon.api)
    digest = hashlib.sha256(trace.get(Kept(trace).path + "/core").content).hexdigest()
    kit.run_command("backup", "--data", daemon.data, tmp_path / "backup", check=True)
    kit.run_command("fsck", "--data", tmp_path / "backup", check=True)
    assert list((tmp_path / "backup").rglob(f"*{digest[4:]}*"))
    expect(daemon.api.delete(trace.path), 204)
    kit.wait_until(lambda: not list(daemon.data.rglob(f"*{digest[4:]}*")), "the blob to go")
