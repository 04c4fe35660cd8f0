"""Looking into a daemon's data folder, and damaging it."""

import contextlib
import hashlib
import sqlite3

from . import cluster
from .client import Trace
from .daemon import run_command, wait_until


def blob_sizes(daemon):
    if cluster.settings(daemon.data):
        return cluster.blob_sizes(daemon.data)
    sizes = {}
    for path in daemon.data.glob("blobs/*/*"):
        with contextlib.suppress(FileNotFoundError):
            sizes[path.name] = path.stat().st_size
    return sizes


def blobs(daemon):
    return set(blob_sizes(daemon))


def blob_path(daemon, name):
    return daemon.data / "blobs" / name[:2] / name


def digest(data):
    return hashlib.sha256(data).hexdigest()


def traces(api):
    return [Trace(api, record) for record in api.json("/v1/traces")["traces"]]


def await_empty(daemon):
    wait_until(lambda: not blobs(daemon) and not any((daemon.data / "spool").iterdir()),
               "the blobs and the spool to go")


def edit_catalog(daemon, sql):
    """Runs one statement, and returns its rows."""
    if cluster.settings(daemon.data):
        return cluster.query(daemon.data, sql)
    catalog = sqlite3.connect(daemon.data / "catalog.sqlite", timeout=30)
    with contextlib.closing(catalog), catalog:
        return catalog.execute(sql).fetchall()


def serve(folder):
    return run_command("serve", "--data", folder, "--listen", "127.0.0.1:0")


def fsck(folder, *flags, status=0):
    """Returns all that it printed."""
    result = run_command("fsck", "--data", folder, *flags)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr
