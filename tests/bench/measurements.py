"""What is measured. To add a figure, write a generator of Rows and list it in MEASUREMENTS."""

import concurrent.futures
import random
import statistics
import time
import types

import kit
from indexing import gaps, programs, recorded_programs, scale, styles, tools
from kit.perf import PerfData
from uploading import compiler, known, upload, upload_seconds
from workload import MB, RUNS, Folder, Row, anonymous_bytes, empty_daemon, run, seconds

PERF_CHUNK_BYTES = 64 << 10
QUERIES = 200
STREAMED = 10_000_000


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


def perf_data(workload):
    """The same packets and binaries, in chunks of the size that perf's buffer gives."""
    if workload.cpus:
        return
    perf = PerfData(timed=False)
    for process in workload.processes:
        for thread in process["threads"]:
            task = types.SimpleNamespace(pid=process["pid"], tid=thread["tid"])
            perf.name(task, "workload")
            data = (workload.folder / thread["iptTrace"]).read_bytes()
            for at in range(0, len(data), PERF_CHUNK_BYTES):
                perf.packets(data[at:at + PERF_CHUNK_BYTES], task.tid)
        for module in process["modules"]:
            perf.map_file(task, module["systemPath"],
                          (workload.folder / module["file"]).read_bytes(),
                          int(str(module["loadAddress"]), 0), None)
    archive = perf.tar()
    with empty_daemon() as daemon:
        assert daemon.api.upload(archive)["instructions"] == workload.trace["instructions"]
    for what, wait in ("stored", False), ("ready", True):
        yield Row(f"perf.data, upload to {what}", upload_seconds(archive, wait=wait),
                  "as a bundle", upload_seconds(workload.archive, wait=wait), "s")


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
    libipt, one_core, two_cores = workload.race
    yield Row("index pass, one core", one_core, "libipt, counting", libipt, "s")
    yield Row("index pass, two cores", two_cores, "one core", one_core, "s")
    yield Row("index size", workload.trace["indexBytes"] / MB, "raw trace",
              workload.raw_bytes / MB, "MB")


def instructions(workload):
    yield from latency(workload, "200 instructions", "instructions",
                       [{"start": start, "count": 200} for start in places(workload)])


def stream(workload):
    """With every field, read by curl."""
    def read(route):
        return min(seconds(run, "curl", "-sfo", "/dev/null", url + route) for _ in range(RUNS))

    count = min(STREAMED, workload.longest_thread["instructions"])
    url = workload.trace.client.url + workload.trace.path
    taken = read(f"/threads/{workload.longest_thread['tid']}/instructions"
                 f"?format=ndjson&count={count}")
    share = count / workload.trace["instructions"]
    yield Row(f"{count:,} instructions as NDJSON", taken, "libipt, counting them",
              workload.race[0] * share, "s")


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


def diff_seconds(archive: bytes, names_module: bool) -> float:
    """The worst case: the runs never part. Each try has a new daemon, whose workers are cold."""
    def once() -> float:
        with empty_daemon() as daemon:
            here, there = daemon.api.upload(archive), daemon.api.upload(archive)
            busiest = here.json("/profile", limit=1)["functions"][0]["module"]
            scope = {"module": busiest} if names_module else {}
            return seconds(lambda: here.json("/diff", against=there.id, **scope))

    return min(once() for _ in range(RUNS))


def diff(workload):
    for what, names_module in ("by default", False), ("in its busiest module", True):
        yield Row(f"a diff of equal runs, {what}", diff_seconds(workload.archive, names_module),
                  "libipt, counting both", 2 * workload.race[0], "s")
    for name, path in recorded_programs():
        yield Row(f"  the same, {name}", diff_seconds(kit.Bundle.read(path).tar(), True),
                  "libipt, counting both", 2 * seconds(Folder(path).count_by_libipt), "s")


MEASUREMENTS = {each.__name__: each for each in (
    index, upload, memory, instructions, stack, calls, profile, search, stream, diff,
    perf_data, compiler, known, styles, gaps, programs, scale, tools)}
