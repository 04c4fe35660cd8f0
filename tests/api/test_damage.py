"""A damaged blob is not given out and does not spread, and a failed trace gets another try."""

import concurrent.futures
import os
import threading
from pathlib import Path

import pytest

import kit
from kit import cluster, services
from kit.client import expect, problem
from kit.folder import blob_path, digest, edit_catalog, fsck

MODULE, STREAM = "modules/demo", "threads/100.intelpt_trace"


def spoil(daemon, data):
    """Overwrites the stored copy of these bytes with as many others, and any copy in the cache."""
    name, wrong = digest(data), data[:-1] + bytes([data[-1] ^ 1])
    if env := cluster.settings(daemon.data):
        place = env["TRACEDEPOT_BLOBS"].removeprefix("s3://")
        services.s3_request(env, "PUT", f"{place}/{name[:2]}/{name}", wrong)
        (daemon.data / "cache" / name).write_bytes(wrong)
    else:
        blob_path(daemon, name).write_bytes(wrong)


def reindex(trace):
    return expect(trace.client.post(f"{trace.path}/reindex", wait=True), 200).json()


def build_id(trace):
    return trace.json("/modules")["modules"][0]["buildId"]


@pytest.mark.parametrize("way", ["upload", "module", "push"])
def test_an_upload_repairs_a_module_and_the_traces_that_use_it(start_daemon, bundle, tmp_path, way):
    daemon = start_daemon()
    trace, later = daemon.api.upload(bundle), kit.small_bundle(300)
    folder = tmp_path / "bundle"
    assert not kit.run_command("pull", daemon.url + trace.path, folder).returncode
    spoil(daemon, bundle.files[MODULE])
    if way == "upload":
        assert daemon.api.upload(later).addresses() == later.thread.addresses
    elif way == "module":
        expect(daemon.api.post("/v1/modules", bundle.files[MODULE]), 201)
    else:
        assert not kit.run_command("push", folder, "--server", daemon.url).returncode
    assert trace.refresh()["revision"] == 2 and trace.addresses() == bundle.thread.addresses
    fsck(daemon.data)


def test_a_damaged_stray_does_not_stand_in_for_an_upload(start_daemon, bundle):
    daemon = start_daemon()
    daemon.api.upload(bundle)
    edit_catalog(daemon, "DELETE FROM trace_blobs")
    edit_catalog(daemon, "DELETE FROM module_files")
    for name in MODULE, STREAM:
        spoil(daemon, bundle.files[name])
    trace = daemon.api.upload(bundle)
    assert trace["state"] == "ready" and trace.addresses() == bundle.thread.addresses
    assert bundle.files[MODULE] in trace.download().files.values()


def test_no_index_is_built_from_damage(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    spoil(daemon, bundle.files[STREAM])
    assert "does not match its hash" in reindex(trace)["failure"]
    daemon.api.upload(bundle)
    assert trace.refresh()["failure"] is None


@pytest.mark.parametrize("name", [MODULE, STREAM])
def test_no_download_passes_damage_as_sound(start_daemon, bundle, tmp_path, name):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    route = (f"/buildid/{build_id(trace)}/executable" if name == MODULE
             else f"{trace.path}/threads/main/raw")
    expect(daemon.api.get(route), 200)
    spoil(daemon, bundle.files[name])
    for reply in (trace.get("/bundle"), daemon.api.get(route),
                  daemon.api.get(route, headers={"Range": "bytes=0-3"})):
        assert "does not match its hash" in problem(reply, 500)["detail"]
    result = kit.run_command("pull", daemon.url + trace.path, tmp_path / "out")
    assert result.returncode == 1 and "uploading that file again" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not cluster.IS_ON, reason="only a cluster has a cache")
def test_a_damaged_copy_in_the_cache_is_fetched_again(start_daemon, bundle):
    daemon = start_daemon()
    trace, data = daemon.api.upload(bundle), bundle.files[STREAM]
    (daemon.data / "cache" / digest(data)).write_bytes(bytes(len(data)))
    assert expect(trace.get("/threads/main/raw"), 200).content == data


def test_a_failed_trace_is_tried_again(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    edit_catalog(daemon, "UPDATE traces SET state = 'failed', failure = 'too slow', "
                         "index_file = NULL")
    assert "tracedepot reindex" in problem(trace.get("/threads/main/stack"), 409)["detail"]
    result = kit.run_command("reindex", "--wait", daemon.url + trace.path)
    assert result.stdout == f"indexed {trace.id}\n", result.stderr
    assert (trace.refresh()["state"], trace["failure"]) == ("ready", None)
    assert trace.addresses() == bundle.thread.addresses
    problem(daemon.api.post("/v1/traces/0123456789abcdef/reindex"), 404)


@pytest.mark.local_folder
def test_a_catalog_that_cannot_be_read_does_not_kill_the_daemon(start_daemon, bundle):
    daemon = start_daemon()
    daemon.api.upload(bundle)
    daemon.restart()
    expect(daemon.api.get("/v1/traces"), 200)
    assert "catalog.sqlite\n" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    os.truncate(daemon.data / "catalog.sqlite", 4096)
    assert daemon.api.get("/v1/modules").status_code in (200, 500)
    expect(daemon.api.get("/healthz"), 200)


def test_a_read_that_races_a_delete_gets_all_or_404(start_daemon, bundle):
    daemon = start_daemon()

    def read_until_gone(path, reading):
        api = kit.Client(daemon.url)
        while (reply := api.get(path)).ok:
            reading.release()
        reading.release()
        return reply.status_code

    for _ in range(5):
        trace, reading = daemon.api.upload(bundle), threading.Semaphore(0)
        paths = [f"/buildid/{build_id(trace)}/executable", *(trace.path + route for route in (
            "/bundle", "/bundle?format=zip", "/threads/main/raw", "/threads/main/instructions"))]
        with concurrent.futures.ThreadPoolExecutor(len(paths)) as pool:
            readers = [pool.submit(read_until_gone, path, reading) for path in paths]
            for _ in range(20):
                reading.acquire(timeout=1)
            expect(daemon.api.delete(trace.path), 204)
        assert [reader.result() for reader in readers] == [404] * len(paths)
