"""An upload, a delete, a migration and a backup, with a fault at each of their steps in turn."""

import contextlib
import errno
import itertools
import mmap
import os
import shutil
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest
import requests

import kit
from kit import problem, released, wait_until
from kit.client import expect
from kit.folder import blobs, edit_catalog, fsck, serve, traces
from test_released import check_answers

KILL = 0
SAMPLE = int(os.environ.get("TRACEDEPOT_TEST_FAULT_SAMPLE", 41))
pytestmark = [pytest.mark.local_folder, *[pytest.mark.timeout(3600)] * (SAMPLE == 1)]
each_fault = pytest.mark.parametrize("fault", [KILL, errno.EIO, errno.ENOSPC],
                                     ids=["kill", "EIO", "ENOSPC"])


class Plan:
    """The memory that kit/faults.c obeys, and the environment that loads it."""

    def __init__(self, folder):
        file, library = folder / "plan", folder / "faults.so"
        file.write_bytes(bytes(16))
        with file.open("r+b") as opened:
            self.memory = mmap.mmap(opened.fileno(), 0)
        subprocess.run(["gcc", "-shared", "-fPIC", f'-DPLAN="{file}"', f"-DSAMPLE={SAMPLE}",
                        "-o", library, Path(kit.__file__).with_name("faults.c")], check=True)
        self.env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def arm(self, step, fault):
        self.memory[4:] = struct.pack("3i", fault, 0, 0)
        self.memory[:4] = struct.pack("i", step)

    def disarm(self):
        self.memory[:4] = bytes(4)

    def hit(self):
        """The kind of call that went wrong and its process, or None."""
        call, pid = struct.unpack("2i", self.memory[8:])
        return (chr(call), pid) if call else None

    def steps(self):
        """1, 2 and so on, up to the first that met no fault."""
        for step in itertools.count(1):
            yield step
            if not self.hit():
                print(f"{step - 1} faults")
                return


@pytest.fixture
def plan(tmp_path):
    return Plan(tmp_path)


def spool_is_empty(daemon):
    return not any((daemon.data / "spool").iterdir())


def attempt(daemon, plan, fault, method, path, body=None):
    """Gives the reply, or None if the daemon died of the fault."""
    try:
        reply = daemon.api.request(method, path, body)
    except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
        assert fault == KILL and plan.hit()
        return None
    if not reply.ok:
        detail = problem(reply, 507 if fault == errno.ENOSPC else 500)["detail"]
        assert fault != errno.ENOSPC or "space" in detail or "full" in detail
    return reply


def has_settled(daemon, plan):
    """Whether the daemon has died, has dealt with the fault, or has finished without meeting it."""
    with contextlib.suppress(requests.RequestException):
        hit = plan.hit()
        return (hit or not any(trace["indexing"] for trace in traces(daemon.api))) \
            and (not daemon.running or spool_is_empty(daemon) or (hit and hit[0] == "u"))
    return True


def crash_and_restart(daemon, plan):
    plan.disarm()
    daemon.kill()
    fsck(daemon.data)
    daemon.start()


def check_whole(trace, bundle):
    assert trace.refresh()["state"] == "ready"
    assert trace.addresses() == bundle.thread.addresses


@each_fault
def test_an_upload_is_whole_or_absent(start_daemon, plan, fault):
    daemon = start_daemon(env=plan.env)
    bundle = kit.small_bundle(200)
    bundle.files["threads/100.intelpt_trace"] += bytes(8192)  # padding, so that it is packed
    body, hits, outcomes = bundle.tar(), set(), set()
    bystander = daemon.api.upload(kit.small_bundle(300, mark="bystander"))
    before = blobs(daemon)

    def others():
        return [trace for trace in traces(daemon.api) if trace.id != bystander.id]

    for step in plan.steps():
        # The first commit after a start takes more steps, which would shift the count.
        expect(daemon.api.patch(bystander.path, json={"name": str(step)}), 200)
        wait_until(lambda: spool_is_empty(daemon), "the spool to empty")
        plan.arm(step, fault)
        reply = attempt(daemon, plan, fault, "POST", "/v1/traces", body)
        if reply is not None and not reply.ok:
            assert not others()
        wait_until(lambda: has_settled(daemon, plan), f"the end of step {step}")
        hit, pid = plan.hit(), daemon.process.pid
        crash_and_restart(daemon, plan)

        found = others()
        if reply is not None:
            assert [trace.id for trace in found] == ([reply.json()["id"]] if reply.ok else [])
        for trace in found:
            check_whole(trace, bundle)
            expect(daemon.api.delete(trace.path), 204)
        wait_until(lambda: blobs(daemon) == before and spool_is_empty(daemon), "the space")
        if hit:
            hits.add((hit[0], "daemon" if hit[1] == pid else "worker"))
            outcomes.add(len(found))
    assert outcomes == {0, 1}
    assert hits >= {*itertools.product("wr", ["daemon", "worker"]), ("s", "daemon")}


@each_fault
def test_a_delete_is_whole_or_not_done(start_daemon, plan, fault):
    daemon = start_daemon(env=plan.env)
    bundle, other = kit.small_bundle(200), kit.small_bundle(300)
    sharer = daemon.api.upload(other)
    before, hits = blobs(daemon), set()
    for step in plan.steps():
        trace = daemon.api.upload(bundle)
        wait_until(lambda: spool_is_empty(daemon), "indexing to end")
        plan.arm(step, fault)
        reply = attempt(daemon, plan, fault, "DELETE", trace.path)
        assert fault != errno.ENOSPC or reply.ok
        hit = plan.hit()
        crash_and_restart(daemon, plan)

        if daemon.api.get(trace.path).ok:
            assert reply is None or not reply.ok
            check_whole(trace, bundle)
            expect(daemon.api.delete(trace.path), 204)
        assert blobs(daemon) == before
        if hit:
            hits.add(hit[0])
    check_whole(sharer, other)
    assert hits >= set("wsu")


def dump_catalog(folder):
    with contextlib.closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog:
        return list(catalog.iterdump())


@each_fault
def test_a_released_folder_is_migrated_whole_or_not_at_all(plan, fault, tmp_path):
    """With every write, it goes on until an index has been rebuilt."""
    def has_ended():
        return plan.hit() or SAMPLE > 1 or "trace indexed" in daemon.log()[logged:]

    answers, original = released.unpack(tmp_path / "released"), tmp_path / "released/data"
    before, served = dump_catalog(original), set()
    with contextlib.closing(kit.Daemon(tmp_path, env=plan.env)) as daemon:
        logged = 0
        for step in plan.steps():
            shutil.rmtree(daemon.data, ignore_errors=True)
            shutil.copytree(original, daemon.data)
            daemon.flags = ["--index-timeout", "1ms"] if SAMPLE > 1 else []
            plan.arm(step, fault)
            try:
                daemon.start()
                wait_until(has_ended, "a fault or an index")
            except AssertionError:
                assert plan.hit() and daemon.process.poll()
                assert fault == KILL or "tracedepot: " in daemon.log()[logged:]
            plan.disarm()
            daemon.kill()
            is_migrated = edit_catalog(daemon, "SELECT MAX(version) > 1 FROM migrations")[0][0]
            assert is_migrated or dump_catalog(daemon.data) == before
            fsck(daemon.data)

            # Rebuilding every index is slow, so that follows only some of the faults.
            if (is_migrated, step // 40) not in served:
                served.add((is_migrated, step // 40))
                daemon.flags = []
                daemon.start()
                check_answers(daemon, answers)
                assert not daemon.stop() and "stray" not in fsck(daemon.data)
            logged = len(daemon.log())
    assert {is_migrated for is_migrated, _ in served} == {0, 1}


@pytest.mark.skipif(SAMPLE > 1, reason="it runs with TRACEDEPOT_TEST_FAULT_SAMPLE=1")
@each_fault
def test_a_migration_to_a_cluster_can_be_taken_up_again(start_daemon, postgres, s3, plan, fault):
    single, bundle, hits = start_daemon(), kit.small_bundle(200), set()
    record = single.api.upload(bundle).record
    single.stop()
    original = shutil.copytree(single.data, single.data.with_name("original"))
    for step in plan.steps():
        shutil.rmtree(single.data)
        shutil.copytree(original, single.data)
        place = ["--catalog", postgres.new_database(), "--blobs", s3.new_prefix()]
        command = ["migrate", "--data", single.data, *place]
        plan.arm(step, fault)
        kit.run_command(*command, env={**s3.env, **plan.env})
        hits.add(plan.hit() and plan.hit()[0])
        fsck(single.data)
        kit.run_command(*command, env=s3.env, check=True)
        daemon = start_daemon(*place, env=s3.env)
        check_whole(kit.Trace(daemon.api, record), bundle)
        daemon.stop()
        assert "stray" not in kit.run_command("fsck", *place, env=s3.env, check=True).stdout
    assert hits >= set("wslu")


@pytest.mark.parametrize("fault", [KILL, errno.ENOSPC], ids=["kill", "ENOSPC"])
def test_a_backup_is_the_old_one_or_the_new_one(start_daemon, plan, fault, tmp_path):
    daemon = start_daemon()
    earlier, target = tmp_path / "earlier", tmp_path / "target"
    old = daemon.api.upload(kit.small_bundle(200))
    assert not kit.run_command("backup", "--data", daemon.data, earlier).returncode
    expect(daemon.api.delete(old.path), 204)
    for count in 300, 400:
        daemon.api.upload(kit.small_bundle(count))

    seen = set()
    for step in itertools.count(1):
        # The reserve may take a run past its fault, so start afresh until one has failed.
        if "traces: 1" not in seen:
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(earlier, target, symlinks=True)
        plan.arm(step, fault)
        result = kit.run_command("backup", "--data", daemon.data, target, env=plan.env)
        seen.add(fsck(target).splitlines()[-1].split(",")[0])
        if not plan.hit():
            break
    assert not result.returncode and seen == {"traces: 1", "traces: 2"}


def test_a_first_backup_that_was_killed_is_not_served(start_daemon, plan, tmp_path):
    daemon, target = start_daemon(), tmp_path / "target"
    target.mkdir()
    plan.arm(6, KILL)
    assert kit.run_command("backup", "--data", daemon.data, target, env=plan.env).returncode < 0
    assert "did not finish" in serve(target).stderr and "did not finish" in fsck(target, status=1)
    assert not kit.run_command("backup", "--data", daemon.data, target).returncode
    fsck(target)


def test_a_disk_that_is_really_full(tmp_path, bundle):
    mount = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=16m full "$0" && exec "$@"']
    if subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("a private file system needs user namespaces")
    with contextlib.closing(kit.Daemon(tmp_path)) as daemon:
        daemon.data.mkdir()
        daemon.start(prefix=[*mount, daemon.data])
        kept, deleted = daemon.api.upload(bundle), daemon.api.upload(kit.small_bundle(300))
        filler = Path(f"/proc/{daemon.process.pid}/root{daemon.data}/filler")
        with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
            while True:
                os.write(file.fileno(), bytes(1 << 20))

        problem(daemon.api.post("/v1/traces", kit.small_bundle(400)), 507)
        check_whole(kept, bundle)
        assert kept.download().files
        expect(daemon.api.delete(deleted.path), 204)
        assert [trace.id for trace in traces(daemon.api)] == [kept.id]
        filler.unlink()
        daemon.api.upload(kit.small_bundle(400))
