"""A collection that ends while the store can take nothing is kept, and stored later."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

import kit
from kit.client import expect
from kit.folder import edit_catalog, traces
from test_collections import Collection, subject  # noqa: F401

# A job that is never due keeps a queue of one full.
BLOCK = "INSERT INTO jobs (trace, priority, holder) SELECT trace, 0, 'nobody' FROM traces"


def await_delay(collection):
    assert "keeps trying" in kit.wait_until(lambda: collection.refresh()["failure"], "a failed try")
    assert collection["state"] == "recording"


@pytest.fixture
def delayed(start_daemon, bundle, subject):  # noqa: F811
    """A daemon that refuses uploads with 503, and its `collection`, which has ended."""
    daemon = start_daemon("--allow-collect", "--max-queued-jobs", "1")
    daemon.api.upload(bundle)
    edit_catalog(daemon, BLOCK)
    daemon.collection = Collection(daemon.api, subject, "exit", 3, name="late",
                                   tags={"job": "7"})
    await_delay(daemon.collection)
    return daemon


def kept(daemon):
    return list((daemon.data / "unstored").iterdir())


def test_it_is_stored_when_the_outage_ends(delayed):
    edit_catalog(delayed, "DELETE FROM jobs")
    collection = delayed.collection.refresh(wait=True)
    assert (collection["state"], collection["failure"]) == ("finished", None)
    assert collection.trace()["tags"] == {"job": "7"} and not kept(delayed)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_outlasts_the_daemon(delayed, how):
    delayed.stop(how)
    edit_catalog(delayed, "DELETE FROM jobs")
    delayed.start()
    kit.wait_until(lambda: not kept(delayed), "the recording to be stored")
    trace, _ = traces(delayed.api)
    assert (trace.refresh()["state"], trace["name"], trace["tags"]) == (
        "ready", "late", {"job": "7"})


def test_a_delete_discards_it(delayed):
    assert kept(delayed)
    expect(delayed.api.delete(delayed.collection.path), 204)
    assert not kept(delayed) and len(traces(delayed.api)) == 1


@pytest.mark.local_folder
def test_it_outlasts_a_full_disk(tmp_path, subject):  # noqa: F811
    mount = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=32m full "$0" && exec "$@"']
    if subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("a private file system needs user namespaces")
    with contextlib.closing(kit.Daemon(tmp_path, "--allow-collect")) as daemon:
        daemon.data.mkdir()
        daemon.start(prefix=[*mount, daemon.data])
        filler = Path(f"/proc/{daemon.process.pid}/root{daemon.data}/filler")
        with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
            while True:
                os.write(file.fileno(), bytes(1 << 20))
        collection = Collection(daemon.api, subject, "exit", 3)
        await_delay(collection)
        assert "is full" in kit.problem(daemon.api.get("/readyz"), 503)["detail"]
        filler.unlink()
        expect(daemon.api.get("/readyz"), 200)
        assert collection.refresh(wait=True).trace()["state"] == "ready"
