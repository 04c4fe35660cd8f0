"""A catalog, its blobs and its backups belong together, and nothing else is touched."""

import contextlib
import os
import shutil
import sqlite3

import pytest

import kit
from kit import released, services
from kit.client import expect
from kit.folder import blob_path, blobs, edit_catalog, fsck, serve, traces

pytestmark = pytest.mark.local_folder

MARK = "tracedepot-repository"


def run(*arguments, status=0, env=None):
    result = kit.run_command(*arguments, env=env)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def backup(data, target, *flags, status=0):
    return run("backup", "--data", data, target, *flags, status=status)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stopped(start_daemon, bundle):
    daemon = start_daemon()
    daemon.api.upload(bundle)
    daemon.stop()
    return daemon


def test_only_a_new_repository_is_called_new(stopped):
    stopped.start()
    assert stopped.log().count('level=warning event="this is a new repository') == 1
    assert (stopped.data / "blobs" / MARK).read_text() in stopped.log().rpartition("opened")[2]


def test_a_new_repository_in_the_same_folder_leaves_the_backup(stopped, tmp_path):
    backup(stopped.data, tmp_path)
    before = files(tmp_path)
    shutil.rmtree(stopped.data)
    stopped.start()
    assert "now holds another" in backup(stopped.data, tmp_path, status=1)
    assert files(tmp_path) == before


def test_a_restore_carries_on_its_backup_but_replaces_no_later_one(stopped, tmp_path):
    backup(stopped.data, tmp_path / "old")
    stopped.start()
    stopped.api.upload(kit.small_bundle(300))
    backup(stopped.data, tmp_path / "new")
    stopped.stop()
    shutil.rmtree(stopped.data)
    shutil.copytree(tmp_path / "old", stopped.data, symlinks=True)
    stopped.start()
    for count in 400, 500, 600:
        assert "never had" in backup(stopped.data, tmp_path / "new", status=1)
        stopped.api.upload(kit.small_bundle(count))
    assert "traces: 4" in backup(stopped.data, tmp_path / "old")


def test_a_backup_with_a_damaged_catalog_is_replaced(stopped, tmp_path):
    backup(stopped.data, tmp_path)
    (tmp_path / "catalog.sqlite").write_bytes(b"?" * 8192)
    backup(stopped.data, tmp_path)
    assert "traces: 1" in fsck(tmp_path)


@pytest.mark.parametrize("is_checked", [False, True])
def test_a_backup_without_an_identity_takes_only_that_of_its_source(tmp_path, is_checked):
    released.unpack(tmp_path)
    data, copy = tmp_path / "data", tmp_path / "copy"
    shutil.copytree(data, copy)
    (copy / "tracedepot-backup").symlink_to(f"of {data}")
    if is_checked:
        fsck(copy)
    data.rename(tmp_path / "away")
    data.mkdir()
    run("token", "create", "ci", "--scope", "read", "--data", data)
    assert "another repository" in backup(data, copy, status=1)
    shutil.rmtree(data)
    (tmp_path / "away").rename(data)
    assert "new: 0" in backup(data, copy)
    assert (copy / "blobs" / MARK).read_text() == (data / "blobs" / MARK).read_text()


def test_a_catalog_without_an_identity_can_be_put_back(tmp_path):
    released.unpack(tmp_path)
    catalog = tmp_path / "data/catalog.sqlite"
    old = catalog.read_bytes()
    fsck(catalog.parent)
    catalog.write_bytes(old)
    assert "traces: 4" in fsck(catalog.parent)


@pytest.mark.parametrize("size", [0, 1])
def test_an_emptied_catalog_is_not_taken_for_a_new_one(stopped, size):
    os.truncate(stopped.data / "catalog.sqlite", size)
    before = files(stopped.data)
    assert "has been emptied" in serve(stopped.data).stderr
    run("token", "create", "ci", "--scope", "read", "--data", stopped.data, status=1)
    assert files(stopped.data) == before


def test_the_catalog_of_another_repository_is_refused(stopped, start_daemon):
    other = start_daemon()
    other.api.upload(kit.small_bundle(300))
    other.stop()
    before = blobs(stopped)
    shutil.copy(other.data / "catalog.sqlite", stopped.data)
    assert "belongs to the repository" in serve(stopped.data).stderr
    fsck(stopped.data, "--repair", status=1)
    assert blobs(stopped) == before


def test_a_lost_mark_comes_back_but_lost_blobs_stop_the_start(stopped):
    (stopped.data / "blobs" / MARK).unlink()
    fsck(stopped.data)
    assert (stopped.data / "blobs" / MARK).exists()
    shutil.rmtree(stopped.data / "blobs")
    assert "mount or restore" in serve(stopped.data).stderr


def test_a_token_makes_a_repository_only_of_an_empty_folder(tmp_path):
    create = ["token", "create", "--scope", "read", "--data"]
    (tmp_path / "empty").mkdir()
    for wrong in tmp_path / "mistyped", tmp_path:
        assert "the folder that the daemon serves" in run(*create, wrong, "a", status=1)
    assert os.listdir(tmp_path) == ["empty"]
    assert "NEW repository" in run(*create, tmp_path / "empty", "a")
    assert "NEW" not in run(*create, tmp_path / "empty", "b")


@pytest.mark.parametrize("name", ["reserve", "reserve/notes", "spool/notes", "catalog.sqlite-wal"])
def test_a_folder_with_others_files_under_our_names_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert f"holds '{name.split('/')[0]}'" in serve(tmp_path).stderr
    assert files(tmp_path) == {tmp_path / name: b"mine"}


def test_a_spool_that_leads_elsewhere_is_not_emptied(stopped, tmp_path):
    (tmp_path / "notes").write_text("mine")
    shutil.rmtree(stopped.data / "spool")
    (stopped.data / "spool").symlink_to(tmp_path)
    assert "is a link" in serve(stopped.data).stderr and (tmp_path / "notes").exists()


def test_another_programs_database_is_refused(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as database:
        database.execute("CREATE TABLE books (title)")
    assert "another program's" in serve(tmp_path).stderr


@pytest.mark.parametrize("name", ["reserve", "tracedepot-backup"])
def test_a_subfolder_of_a_repository_outlasts_a_start(stopped, name):
    (stopped.data / name).unlink(missing_ok=True)
    (stopped.data / name).mkdir()
    (stopped.data / name / "notes").write_text("mine")
    stopped.start()
    assert (stopped.data / name / "notes").read_text() == "mine"


@pytest.mark.parametrize("flags", [[], ["--link"]])
def test_a_backup_leaves_a_damaged_index_to_be_rebuilt(stopped, bundle, tmp_path, flags):
    [(index,)] = edit_catalog(stopped, "SELECT index_file FROM traces")
    os.truncate(blob_path(stopped, index), 5)
    assert "Damaged indexes, left out: 1" in backup(stopped.data, tmp_path / "data", *flags)
    fsck(tmp_path / "data")
    with contextlib.closing(kit.Daemon(tmp_path)) as copy:
        copy.start()
        assert traces(copy.api)[0].refresh().addresses() == bundle.thread.addresses


def test_a_backup_mends_what_has_rotted_in_the_earlier_one(stopped, tmp_path):
    target = tmp_path / "data"
    backup(stopped.data, target)
    for path in (target / "blobs").glob("*/*"):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    run("fsck", "--data", target, status=1)
    backup(stopped.data, target)
    fsck(target)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_database_and_a_prefix_belong_together(start_daemon, postgres, s3, tmp_path, is_marked):
    catalog, prefix = postgres.new_database(), s3.new_prefix()

    def refusal(catalog, prefix):
        place = ["--catalog", catalog, "--blobs", prefix]
        run("fsck", "--repair", *place, status=1, env=s3.env)
        return run("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", *place, status=1,
                   env=s3.env)

    daemon = start_daemon("--catalog", catalog, "--blobs", prefix, env=s3.env)
    assert "it is empty" in refusal(catalog, s3.new_prefix())
    trace = daemon.api.upload(kit.small_bundle(300))
    if not is_marked:
        services.psql(catalog, "DELETE FROM repository")
        services.s3_request(s3.env, "DELETE", f"{prefix.removeprefix('s3://')}/{MARK}")
    assert "repository" in refusal(postgres.new_database(), prefix)
    daemon.restart()
    expect(trace.get(), 200)
    assert "faults: 0" in run("fsck", "--catalog", catalog, "--blobs", prefix, env=s3.env)
