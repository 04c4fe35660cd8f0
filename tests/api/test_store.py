"""What the data folder promises: shared modules, indexing jobs and freed space."""

import concurrent.futures
import subprocess
import uuid

import pytest

import kit
from kit import problem, wait_until
from kit.client import expect
from kit.folder import await_empty, blobs, digest, edit_catalog, serve, traces


def objcopy(data, flag, tmp_path):
    (tmp_path / "elf").write_bytes(data)
    subprocess.run(["objcopy", flag, tmp_path / "elf"], check=True)
    return (tmp_path / "elf").read_bytes()


def add_module(api, data, **query):
    return expect(api.post("/v1/modules", data, **query), 201).json()


@pytest.fixture
def lacking():
    """A bundle without its module, which no daemon has seen. That is in `program`."""
    bundle = kit.small_bundle(mark=uuid.uuid4().hex)
    bundle.program = bundle.thread.programs[0]
    del bundle.files["modules/demo"]
    return bundle


def test_a_restart_changes_nothing(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle, name="nightly", tag="job:7")
    before = trace.record, blobs(daemon)
    daemon.restart()
    assert (trace.refresh().record, blobs(daemon)) == before
    assert trace.addresses() == bundle.thread.addresses


def test_blobs_are_stored_once_and_go_with_their_last_trace(start_daemon, bundle):
    daemon = start_daemon()
    first = daemon.api.upload(bundle)
    second = daemon.api.upload(kit.small_bundle(3000))
    module, packets = bundle.files["modules/demo"], bundle.files["threads/100.intelpt_trace"]
    assert {digest(module), digest(packets)} <= blobs(daemon)

    expect(daemon.api.delete(first.path), 204)
    wait_until(lambda: digest(packets) not in blobs(daemon), "the first trace's packets to go")
    assert second.download().files and digest(module) in blobs(daemon)
    expect(daemon.api.delete(second.path), 204)
    await_empty(daemon)
    problem(daemon.api.get(f"/buildid/{bundle.thread.programs[0].build_id}/executable"), 404)


def test_deleting_never_takes_the_blobs_of_a_concurrent_upload(start_daemon, bundle):
    daemon = start_daemon()

    def churn(_):
        api = kit.Client(daemon.url)
        for turn in range(6):
            trace = api.upload(bundle, wait=turn % 2 == 0)
            assert set(trace.download().files.values()) == set(bundle.files.values())
            expect(api.delete(trace.path), 204)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    await_empty(daemon)


def test_an_idempotency_key_holds_across_overlaps_and_restarts(start_daemon, bundle):
    daemon = start_daemon()
    key = {"Idempotency-Key": "job 7"}

    def send(_=None):
        return kit.Client(daemon.url).upload(bundle, headers=key).id

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        [stored] = set(pool.map(send, range(4)))
    daemon.kill()
    daemon.start()
    assert send() == stored

    before = blobs(daemon)
    reply = daemon.api.post("/v1/traces", kit.small_bundle(3000), headers=key)
    assert stored in problem(reply, 422)["detail"]
    wait_until(lambda: blobs(daemon) == before, "the refused upload's blobs to go")
    assert len(traces(daemon.api)) == 1


def test_a_module_that_arrives_renumbers_the_traces_that_lacked_it(api, lacking):
    trace = api.upload(lacking)
    assert "missing-module" in trace.warnings() and trace["revision"] == 1
    assert add_module(api, lacking.program.data)["reindexedTraces"] == 1
    assert trace.refresh()["revision"] == 2 and not trace.warnings()
    assert trace.addresses() == lacking.thread.addresses
    assert "revision 2" in problem(trace.get("/threads/main/instructions", revision=1),
                                   409)["detail"]
    assert add_module(api, lacking.program.data)["reindexedTraces"] == 0


def test_a_module_in_another_bundle_serves_earlier_and_later_traces(api, lacking):
    earlier = api.upload(lacking)
    donor = api.upload(kit.per_thread_bundle(lacking.thread))
    later = api.upload(lacking)
    expect(api.delete(donor.path), 204)
    assert earlier.refresh().addresses() == later.addresses() == lacking.thread.addresses
    assert later["revision"] == 1 and later.json("/modules")["modules"][0]["present"]


def test_a_debug_file_adds_lines_and_keeps_the_revision(api, lacking, tmp_path):
    lacking.files["modules/demo"] = objcopy(lacking.program.data, "--strip-all", tmp_path)
    trace = api.upload(lacking)
    assert trace.page()["instructions"][0]["line"] is None
    debug = objcopy(lacking.program.data, "--only-keep-debug", tmp_path)
    stored = add_module(api, debug)
    assert stored["hasDebugInfo"] and not stored["hasCode"]
    assert trace.refresh()["revision"] == 1
    assert trace.page()["instructions"][0]["line"]
    assert api.get(f"/buildid/{lacking.program.build_id}/debuginfo").content == debug


def test_a_module_without_a_build_id_is_attached_by_its_path(api):
    program = kit.demo(mark=uuid.uuid4().hex, flags=("-Wl,--build-id=none",))
    thread = kit.record(program, 500)
    bundle = kit.per_thread_bundle(thread)
    del bundle.files["modules/demo"]
    trace = api.upload(bundle)
    problem(api.post("/v1/modules", program.data, trace=trace.id, systemPath="/else"), 404)
    add_module(api, program.data, trace=trace.id, systemPath="/opt/app/demo")
    assert trace.refresh().addresses() == thread.addresses


def test_a_wrong_module_is_refused(api, lacking):
    trace = api.upload(lacking)
    problem(api.post("/v1/modules", b"#!/bin/sh\n" * 20), 415)
    reply = api.post("/v1/modules", kit.demo().data, trace=trace.id, systemPath="/opt/app/demo")
    assert "another build" in problem(reply, 422)["detail"]
    assert trace.record == trace.json(wait=True)


def test_an_uploaded_module_outlives_its_traces(api, lacking):
    add_module(api, lacking.program.data)
    expect(api.delete(api.upload(lacking).path), 204)
    reply = api.get(f"/buildid/{lacking.program.build_id.upper()}/executable")
    assert reply.content == lacking.program.data


def test_a_trace_fails_after_three_tries_and_a_module_revives_it(start_daemon, lacking):
    daemon = start_daemon("--index-timeout", "1ms")
    trace = daemon.api.upload(lacking, wait=False).refresh()
    assert trace["state"] == "failed" and "time limit" in trace["failure"]
    assert daemon.log().count("indexing failed") == 3
    assert "time limit" in problem(trace.get("/threads/main/instructions"), 409)["detail"]
    assert trace.download().files

    daemon.flags = []
    daemon.restart()
    add_module(daemon.api, lacking.program.data)
    assert trace.refresh().addresses() == lacking.thread.addresses and not trace["failure"]


def test_the_old_index_serves_until_a_new_one_is_there(start_daemon, lacking):
    daemon = start_daemon()
    trace = daemon.api.upload(lacking)
    page = trace.page()
    daemon.flags = ["--index-timeout", "1ms"]
    daemon.restart()
    add_module(daemon.api, lacking.program.data)
    assert trace.page() == page
    trace.refresh()
    assert (trace["state"], trace["revision"]) == ("ready", 1) and trace["failure"]
    assert trace.page() == page


def test_an_index_of_another_version_is_rebuilt_when_it_is_asked(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    daemon.stop()
    edit_catalog(daemon, "UPDATE traces SET index_version = 0")
    daemon.start()
    assert trace.refresh()["revision"] == 1
    assert trace.addresses() == bundle.thread.addresses
    assert trace.refresh()["revision"] == 2


def test_a_second_daemon_is_refused(daemon):
    result = serve(daemon.data)
    assert result.returncode and "in use by another tracedepot" in result.stderr


def test_a_folder_from_a_newer_version_is_refused(start_daemon):
    daemon = start_daemon()
    daemon.stop()
    edit_catalog(daemon, "INSERT INTO migrations VALUES (1000, '99.0')")
    result = serve(daemon.data)
    assert result.returncode and "newer tracedepot (99.0" in result.stderr


def test_the_spool_of_something_else_is_not_emptied(tmp_path):
    (tmp_path / "spool/mail").mkdir(parents=True)
    result = serve(tmp_path)
    assert result.returncode and "no catalog.sqlite" in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["spool", "mail"]
