"""What is measured. To add a figure, write a generator of Rows and list it in MEASUREMENTS."""

import concurrent.futures
import random
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from workload import RUNS, empty_daemon, seconds

MB = 10**6
QUERIES = 200


@dataclass
class Row:
    what: str
    value: float
    baseline_name: str
    baseline: float
    unit: str


def anonymous_bytes(pid):
    try:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) * 1024 if found else 0


def places(workload):
    chance = random.Random(0)
    return [chance.randrange(workload.longest_thread["instructions"]) for _ in range(QUERIES)]


def latency(workload, what, route, queries):
    """Rows for one route under a thread, asked once with each of `queries`."""
    def ask(path, **query):
        workload.trace.client.get(path, **query).raise_for_status()

    path = f"{workload.trace.path}/threads/{workload.longest_thread['tid']}/{route}"
    pairs = [(seconds(ask, path, **query) * 1000, seconds(ask, "/healthz") * 1000)
             for query in queries]
    ours, idle = (statistics.quantiles(times, n=100) for times in zip(*pairs))
    for name, percent in ("median", 50), ("99th percentile", 99):
        yield Row(f"{what}, {name}", ours[percent - 1], "GET /healthz", idle[percent - 1], "ms")


def upload(workload):
    def once():
        with empty_daemon() as daemon:
            return seconds(daemon.api.upload, workload.archive)

    yield Row("upload to ready", statistics.median(once() for _ in range(RUNS)),
              "libipt, counting", workload.baseline_seconds, "s")


def memory(workload):
    """In a run of its own, because sampling takes processor time from the daemon."""
    def upload_and_read():
        trace = daemon.api.upload(workload.archive)
        for start in starts:
            trace.page(workload.longest_thread["tid"], start=start, count=200)

    peak, starts = 0, places(workload)
    with empty_daemon() as daemon, concurrent.futures.ThreadPoolExecutor() as background:
        work = background.submit(upload_and_read)
        while not work.done():
            peak = max(peak, sum(map(anonymous_bytes, [daemon.process.pid, *daemon.workers()])))
            time.sleep(0.005)
        work.result()
    yield Row("peak anonymous memory, with workers", peak / MB, "raw trace",
              workload.raw_bytes / MB, "MB")


def index(workload):
    yield Row("index size", workload.trace["indexBytes"] / MB, "raw trace",
              workload.raw_bytes / MB, "MB")


def instructions(workload):
    yield from latency(workload, "200 instructions", "instructions",
                       [{"start": start, "count": 200} for start in places(workload)])


def profile(workload):
    def median_ms(path, **query):
        def ask():
            workload.trace.client.get(path, **query).raise_for_status()

        return statistics.median(seconds(ask) for _ in range(20)) * 1000

    for what, route, query in [("the profile", "profile", {}), ("coverage", "coverage", {}),
                               ("folded stacks", "profile", {"format": "folded"})]:
        yield Row(f"{what}, median", median_ms(f"{workload.trace.path}/{route}", **query),
                  "GET /healthz", median_ms("/healthz"), "ms")


def stack(workload):
    yield from latency(workload, "a stack", "stack", [{"at": at} for at in places(workload)])


def calls(workload):
    """As a flame chart asks: without the calls that are under 1/2000 of its width."""
    def view(start, count):
        return {"start": start, "count": count, "minInstructions": count // 2000}

    total = workload.longest_thread["instructions"]
    yield from latency(workload, "calls, zoomed out", "calls", [view(0, total)] * 20)
    yield from latency(workload, "calls, first page of 10 M instructions", "calls",
                       [view(start, 10**7) for start in places(workload)[:20]])


def search(workload):
    """For the functions that run at random places, from other random places."""
    tid, starts = workload.longest_thread["tid"], places(workload)[:40]
    rows = [workload.trace.page(tid, start=start, count=1)["instructions"][0] for start in starts]
    yield from latency(workload, "a function's next 10 entries", "search",
                       [{"function": row["function"], "from": start, "limit": 10}
                        for row, start in zip(rows, reversed(starts)) if row["function"]])
    yield from latency(workload, "a step over", "step",
                       [{"from": start, "by": "over"} for start in starts])


MEASUREMENTS = {each.__name__: each for each in (
    upload, memory, index, instructions, stack, calls, profile,
    search)}
