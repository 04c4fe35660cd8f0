"""What keeps traces and tokens safe works on a disk that is really full."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

import kit
from kit.client import expect
from kit.daemon import check_sanitizers, environment

pytestmark = pytest.mark.local_folder


class SmallDisk:
    """A private file system, which lasts as long as its `holder`. `enter` is a command's prefix."""

    def __init__(self, folder, holder):
        self.enter = ["nsenter", "-U", "-m", "--preserve-credentials",
                      "-t", str(holder.pid)]
        self.folder, self.view = folder, Path(f"/proc/{holder.pid}/root{folder}")

    def fill(self):
        with (self.view / "filler").open("ab", buffering=0) as file, \
                pytest.raises(OSError, match="No space"):
            while True:
                os.write(file.fileno(), bytes(1 << 20))

    def run(self, *words):
        self.fill()
        result = subprocess.run([*self.enter, kit.BINARY, *words, "--data", self.folder],
                                env=environment(), capture_output=True, text=True)
        check_sanitizers(result.stderr)
        assert not result.returncode, result.stderr
        return result.stdout


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=16m full "$0" && echo mounted && read -r _'
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, tmp_path / "data"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a private file system needs user namespaces")
        yield SmallDisk(tmp_path / "data", holder)


@pytest.mark.parametrize("is_served", [True, False])
def test_pins_tokens_backups_and_checks_work(tmp_path, disk, bundle, is_served):
    with contextlib.closing(kit.Daemon(tmp_path)) as daemon:
        daemon.start(prefix=disk.enter)
        trace = daemon.api.upload(bundle)
        for turn in range(20):
            disk.fill()
            expect(daemon.api.patch(trace.path, json={"pinned": turn % 2 == 1}), 200)
        if not is_served:
            daemon.stop()
        disk.run("token", "create", "ci", "--scope", "read")
        disk.run("token", "revoke", "ci")
        assert "revoked" in disk.run("token", "list")
        assert "traces: 1" in disk.run("backup", tmp_path / "copy")
        assert "faults: 0" in disk.run("fsck")
        assert "faults: 0" in disk.run("fsck", "--repair")
        assert (disk.view / "reserve").stat().st_size > 4 << 20
