"""tracedepot fsck and tracedepot backup."""

import concurrent.futures
import contextlib
import fcntl
import os
import threading

import pytest

import kit
from kit.client import expect
from kit.folder import blob_path, blobs, digest, edit_catalog, fsck, traces

pytestmark = pytest.mark.local_folder


@pytest.fixture
def served(start_daemon, bundle):
    """A daemon with `trace`, and `other`, which shares its module."""
    daemon = start_daemon()
    daemon.trace = daemon.api.upload(bundle, name="first", tag="job:7")
    daemon.other = daemon.api.upload(kit.small_bundle(300), name="second")
    return daemon


def flip(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


each_damage = pytest.mark.parametrize("damage, words", [
    (flip, "does not match its hash"), (os.unlink, "is not in the store"),
    (lambda path: os.truncate(path, 5), "has 5 bytes")], ids=["flipped", "lost", "cut"])


def backup(daemon, target, *flags, status=0):
    result = kit.run_command("backup", "--data", daemon.data, target, *flags)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


@contextlib.contextmanager
def restored(folder):
    """Serves FOLDER/data."""
    with contextlib.closing(kit.Daemon(folder)) as daemon:
        daemon.start()
        yield daemon


@each_damage
def test_damage_to_a_users_file_is_named_and_left_alone(served, bundle, damage, words):
    assert "traces: 2" in fsck(served.data)
    damage(blob_path(served, digest(bundle.files["threads/100.intelpt_trace"])))
    before = blobs(served)
    output = fsck(served.data, "--repair", status=1)
    assert words in output and f"{served.trace.id} (first): its PT stream" in output
    assert served.other.id not in output and blobs(served) == before

    damage(blob_path(served, digest(bundle.files["modules/demo"])))
    assert f"{served.other.id} (second): its module /opt/app/demo" in fsck(served.data, status=1)
    for trace in served.trace, served.other:
        expect(served.api.delete(trace.path), 204)
    fsck(served.data)


@each_damage
def test_a_damaged_index_is_rebuilt(served, bundle, damage, words):
    [(index,)] = edit_catalog(served, "SELECT index_file FROM traces WHERE name = 'first'")
    damage(blob_path(served, index))
    output = fsck(served.data, status=1)
    assert words in output and "its index" in output and "--repair" in output
    assert "repaired: 1" in fsck(served.data, "--repair")
    fsck(served.data)
    served.restart()
    assert served.trace.refresh().addresses() == bundle.thread.addresses
    assert served.trace["revision"] == 1
    fsck(served.data)


def test_a_stray_blob_is_no_fault_and_goes_on_request(served):
    before = blobs(served)
    blob_path(served, digest(b"stray")).write_bytes(b"stray")
    assert "stray blobs: 1 (5 bytes)" in fsck(served.data) and blobs(served) > before
    fsck(served.data, "--repair")
    assert blobs(served) == before


@pytest.mark.parametrize("sql, words", [
    ("DELETE FROM trace_blobs", "no reference keeps the PT stream"),
    ("DELETE FROM blobs", "does not list the blob"),
    ("UPDATE traces SET index_file = NULL", "no index, and no job"),
    ("DELETE FROM traces", "names none in traces")])
def test_a_broken_reference_is_found_and_costs_no_file(served, sql, words):
    served.stop()
    before = blobs(served)
    edit_catalog(served, sql)
    assert words in fsck(served.data, "--repair", status=1)
    assert blobs(served) == before


def test_a_damaged_catalog_is_found(served):
    served.stop()
    [(page,)] = edit_catalog(served, "SELECT rootpage FROM sqlite_master WHERE name = 'threads'")
    with (served.data / "catalog.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 64)
    assert "fault: catalog" in fsck(served.data, status=1)


def test_an_emptied_catalog_does_not_make_every_file_a_stray(served):
    served.stop()
    before = blobs(served)
    os.truncate(served.data / "catalog.sqlite", 0)
    assert "has been emptied" in fsck(served.data, "--repair", status=1)
    assert blobs(served) == before


def test_a_folder_that_is_not_ours_is_left_alone(tmp_path):
    assert "catalog.sqlite" in fsck(tmp_path, status=1)
    fsck(tmp_path / "absent", status=1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("flags", [[], ["--link"]])
def test_a_restored_backup_gives_the_same_answers(served, bundle, tmp_path, flags):
    target = tmp_path / "data"
    backup(served, target, *flags)
    assert "traces: 2" in fsck(target)
    module = blob_path(served, digest(bundle.files["modules/demo"]))
    assert module.stat().st_nlink == 1 + len(flags)
    assert not (target / "catalog.sqlite").stat().st_mode & 0o077
    with restored(tmp_path) as copy:
        assert copy.api.json("/v1/traces") == served.api.json("/v1/traces")
        for route in "/threads", "/modules", "/threads/main/instructions", "/threads/main/raw":
            path = served.trace.path + route
            assert expect(copy.api.get(path), 200).content == served.api.get(path).content
    assert "has been served since" in backup(served, target, status=1)


def test_a_later_backup_copies_what_is_new_and_drops_what_is_gone(served, tmp_path):
    backup(served, tmp_path)
    assert "new: 0 " in backup(served, tmp_path)
    expect(served.api.delete(served.trace.path), 204)
    before = blobs(served)
    served.api.upload(kit.small_bundle(400))
    assert f"new: {len(blobs(served) - before)} " in backup(served, tmp_path)
    assert {path.name for path in tmp_path.glob("blobs/*/*")} == blobs(served)


def test_a_backup_replaces_nothing_else_and_copies_no_rot(served, start_daemon, bundle, tmp_path):
    assert "not empty" in backup(served, served.data, status=1)
    backup(served, tmp_path / "good")
    assert f"a backup of {served.data}" in backup(start_daemon(), tmp_path / "good", status=1)
    flip(blob_path(served, digest(bundle.files["modules/demo"])))
    assert "run 'tracedepot fsck'" in backup(served, tmp_path / "bad", status=1)


def test_a_delete_leaves_the_blobs_while_a_backup_reads(served):
    before = blobs(served)
    folder = os.open(served.data / "blobs", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)
    expect(served.api.delete(served.trace.path), 204)
    assert blobs(served) == before
    os.close(folder)
    kit.wait_until(lambda: blobs(served) < before, "the blobs to go")


def test_checks_and_backups_hold_while_traces_come_and_go(served, tmp_path):
    done = threading.Event()
    bodies = [kit.small_bundle(count).tar() for count in (400, 500)]

    def churn(body):
        api = kit.Client(served.url)
        while not done.is_set():
            expect(api.delete(api.upload(body).path), 204)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        churning = pool.map(churn, bodies)
        try:
            for _ in range(8):
                backup(served, tmp_path / "data")
                fsck(tmp_path / "data")
                fsck(served.data, "--repair")
        finally:
            done.set()
        list(churning)
    with restored(tmp_path) as copy:
        assert all(trace.refresh().addresses() for trace in traces(copy.api))
