"""Many clients that read at once, while traces are uploaded."""

import concurrent.futures
import re
import subprocess
from dataclasses import dataclass

import kit

READERS = 64
MS_IN = {"us": 0.001, "ms": 1, "s": 1000}


@dataclass
class Reading:
    requests: int
    uploads: int
    slow_ms: float  # the 99th percentile
    errors: list[str]


def read_during_uploads(daemon: kit.Daemon, path: str, seconds: int, *flags: str) -> Reading:
    """`flags` are for wrk."""
    command = ["wrk", "-t2", f"-c{READERS}", f"-d{seconds}s", "--timeout", "30s", "--latency",
               *flags, daemon.url + path]
    uploads = 0
    with concurrent.futures.ThreadPoolExecutor() as pool:
        reading = pool.submit(subprocess.check_output, command, text=True)
        while not reading.done():
            daemon.api.upload(kit.small_bundle(2000 + uploads))
            uploads += 1
    report = reading.result()
    slow, unit = re.search(r"99% +([\d.]+)(\w+)", report).groups()
    return Reading(int(re.search(r"(\d+) requests", report)[1]), uploads, float(slow) * MS_IN[unit],
                   re.findall(r"(?:Socket errors|Non-2xx).*", report))
