"""Catching a daemon in the middle of an indexing job."""

import contextlib
import os
import select
import signal
from pathlib import Path

from .daemon import wait_until


def stall_job(daemon, bundle):
    """Leaves the daemon with a job whose worker is stopped. Gives the trace and the worker."""
    def attempt():
        trace = daemon.api.upload(bundle, wait=False)
        while trace.json()["indexing"]:
            for worker in daemon.workers():
                with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                    if Path(f"/proc/{worker}/comm").read_text() != "td-worker\n":
                        continue  # the daemon is still starting it
                    os.kill(worker, signal.SIGSTOP)
                    select.select([], [], [], 0.2)
                    if worker in daemon.workers() and trace.json()["indexing"]:
                        return trace, worker
        return None
    return wait_until(attempt, "a job to be caught running")
