"""What a released version stored opens whole, and gives the same answers."""

import contextlib
import fcntl

import pytest

import kit
from kit import released
from kit.client import expect
from kit.folder import digest, fsck

pytestmark = [pytest.mark.local_folder, pytest.mark.parametrize("release", released.RELEASES)]

# These tell of an index, which may be rebuilt.
MAY_CHANGE = {"revision", "indexing", "indexBytes", "libiptBytes"}


def known_part(new, old):
    """`new` without the members that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: old[key] if key in MAY_CHANGE else known_part(new[key], old[key])
                for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_part, new, old))
    return new


def check_answers(daemon, answers):
    api = daemon.api
    for name, status in ("revoked", 401), ("active", 200):
        api.session.headers["Authorization"] = f"Bearer td_{answers['tokens'][name]}"
        expect(api.get("/v1/traces"), status)
    traces = [kit.Trace(api, record).refresh() for record in api.json("/v1/traces")["traces"]]
    for path, old in answers["replies"].items():
        assert known_part(api.json(path), old) == old, path
    # Indexed again, they are known to be whole, and their instructions keep their numbers.
    assert {(trace["revision"], trace.json("/profile")["caveat"])
            for trace in traces if trace["instructions"]} == {(1, None)}
    for path, old in answers["files"].items():
        assert digest(expect(api.get(path), 200).content) == old, path
    api.upload(kit.small_bundle(400))
    assert "new repository" not in daemon.log()


def check_served(folder, answers):
    with contextlib.closing(kit.Daemon(folder)) as daemon:
        daemon.start()
        check_answers(daemon, answers)
    assert "stray" not in fsck(daemon.data)


def test_a_folder_gives_the_same_answers(tmp_path, release):
    check_served(tmp_path, released.unpack(tmp_path, release))


def test_so_do_its_own_indexes_until_they_are_rebuilt(tmp_path, release):
    answers = released.unpack(tmp_path, release)
    with released.serving(tmp_path, answers, rebuilds=False) as daemon:
        for path, old in answers["replies"].items():
            if path.count("/") > 3:
                assert known_part(daemon.api.json(path), old) == old, path


def test_so_does_its_backup(tmp_path, release):
    answers = released.unpack(tmp_path, release)
    (tmp_path / "copy").mkdir()
    kit.run_command("backup", "--data", tmp_path / "data", tmp_path / "copy/data", check=True)
    check_served(tmp_path / "copy", answers)


def test_no_command_migrates_a_folder_under_its_daemon(tmp_path, release):
    released.unpack(tmp_path, release)
    catalog = tmp_path / "data/catalog.sqlite"
    before = catalog.read_bytes()
    with open(tmp_path / "data/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for command in ["fsck"], ["token", "list"], ["backup", tmp_path / "copy"]:
            result = kit.run_command(*command, "--data", tmp_path / "data")
            assert result.returncode == 1 and "earlier version" in result.stderr
    assert catalog.read_bytes() == before
