"""What the API tests share: a daemon, its client, and traces whose contents are known.

    thread = record(demo(), 5000, psb_period=256)
    trace = api.upload(per_thread_bundle(thread))
    assert trace.addresses(thread.tid) == thread.addresses
"""

from .bundle import Bundle, kernel_bundle, per_thread_bundle, tar, zip_archive
from .client import Client, Trace, problem
from .daemon import BINARY, ROOT, Daemon, run_command, wait_until
from .executor import Thread, record
from .machine import Machine
from .packets import PSB
from .program import Program, assemble
from .samples import demo, kernel, library, library_user, small_bundle
from .stream import Clock, Stream

__all__ = [
    "BINARY", "Bundle", "Client", "Clock", "Daemon", "Machine", "PSB", "Program", "ROOT", "Stream",
    "Thread", "Trace", "assemble", "demo", "kernel", "kernel_bundle", "library", "library_user",
    "per_thread_bundle", "problem", "record", "run_command", "small_bundle", "tar", "wait_until",
    "zip_archive",
]
