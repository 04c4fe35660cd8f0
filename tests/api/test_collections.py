"""Recording over HTTP. Commands run under the emulator, which every host has."""

import concurrent.futures
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

import kit
from kit.client import expect

ROUTE = "/v1/collections"
MAX_RUNNING, MAX_REMEMBERED = 16, 256

# Each mode that waits does so until the file in its second argument exists.
SUBJECT = r"""
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *await_file(void *path)
{
    while (access(path, F_OK))
        usleep(5000);
    return NULL;
}

static void report(const char *path)
{
    int open_count = 0;
    for (int fd = 3; fd < 1024; fd++)
        open_count += fcntl(fd, F_GETFD) >= 0;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    fprintf(fopen(path, "w"), "descriptors=%d token=%s other=%s blocked=%d ignored=%d",
            open_count, getenv("TRACEDEPOT_TOKEN") ?: "", getenv("OTHER") ?: "",
            sigismember(&blocked, SIGTERM), signal(SIGPIPE, SIG_DFL) == SIG_IGN);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (!strcmp(argv[1], "exit"))
        return atoi(argv[2]);
    if (!strcmp(argv[1], "raise"))
        return raise(atoi(argv[2]));
    if (!strcmp(argv[1], "report"))
        return report(argv[2]), 0;
    if (!strcmp(argv[1], "threads"))
        pthread_create(&thread, NULL, await_file, argv[2]);
    if (!strcmp(argv[1], "fork"))
        fork();
    await_file(argv[2]);
    return 7;
}
"""


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    path = tmp_path_factory.mktemp("subject") / "subject"
    subprocess.run(["cc", "-static", "-pthread", "-xc", "-", "-o", path], input=SUBJECT, text=True,
                   check=True)
    return str(path)


@pytest.fixture(scope="module")
def collecting_daemon(tmp_path_factory):
    daemon = kit.Daemon(tmp_path_factory.mktemp("daemon"), "--allow-collect",
                        env={"TRACEDEPOT_TOKEN": "secret", "OTHER": "kept"})
    with contextlib.closing(daemon):
        daemon.start()
        yield daemon


@pytest.fixture
def host(collecting_daemon):
    """The client of a daemon that has no collections."""
    api = collecting_daemon.api
    yield api
    for collection in api.json(ROUTE)["collections"]:
        expect(api.delete(f"{ROUTE}/{collection['id']}"), 204)
    collecting_daemon.check()


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


class Collection:
    def __init__(self, api, *command, wait=False, **members):
        body = {"command": list(map(str, command)), "backend": "emulator", **members}
        reply = expect(api.post(ROUTE, json=body, wait=wait), 201)
        self.api, self.record, self.path = api, reply.json(), reply.headers["Location"]

    def __getitem__(self, key):
        return self.record[key]

    def refresh(self, **query):
        self.record = self.api.json(self.path, **query)
        return self

    def post(self, route, **query):
        return self.api.post(self.path + route, **query)

    def data(self, tid="main", **query):
        return self.api.get(f"{self.path}/threads/{tid}/data", **query)

    def tids(self, count=1):
        """Waits until that many threads are well under way."""
        def busy():
            return [each["tid"] for each in self.refresh()["threads"] if each["iptBytes"] > 200]
        kit.wait_until(lambda: len(busy()) == count, f"{count} threads")
        return busy()

    def trace(self, key="traceId"):
        return kit.Trace(self.api, {"id": self[key]}).refresh()


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_collection_is_off_by_default(api, subject, tmp_path):
    reply = api.post(ROUTE, json={"command": [subject, "report", str(tmp_path / "ran")]})
    assert "--allow-collect" in kit.problem(reply, 403)["detail"]
    assert not (tmp_path / "ran").exists()
    assert api.json(ROUTE) == {"collections": [], "nextCursor": None}
    assert api.json("/v1/host")["allowCollect"] is False


def test_the_host_says_why_a_backend_is_missing(host):
    described = host.json("/v1/host")
    assert described["allowCollect"] and described["cpuInfo"]["family"]
    names = [backend["name"] for backend in described["backends"]]
    assert names == ["intel-pt", "translator", "emulator"]
    assert all(backend["available"] != bool(backend["reason"]) for backend in described["backends"])


def test_the_trace_is_stored_when_the_command_ends(host, collecting_daemon, subject, gate):
    collection = Collection(host, subject, "threads", gate, name="two", tags={"job": "7"},
                            bufferSize="1M")
    assert (collection["state"], collection["traceId"]) == ("recording", None)
    assert collection["config"]["bufferSize"] == 1 << 20
    assert collection["host"] == os.uname().nodename
    tids = collection.tids(2)
    gate.touch()
    collection.refresh(wait=True)
    assert (collection["state"], collection["exitStatus"]) == ("finished", 7)
    assert [(each["tid"], each["tracing"]) for each in collection["threads"]] \
        == [(tid, False) for tid in tids]
    trace = collection.trace()
    assert (trace["name"], trace["tags"], trace["exitStatus"]) == ("two", {"job": "7"}, 7)
    assert trace["errors"] == 0 and set(trace.threads()) == set(tids)
    assert not list((collecting_daemon.data / "spool").iterdir())


def test_a_signal_is_reported(host, subject):
    collection = Collection(host, subject, "raise", int(signal.SIGUSR1), wait=True)
    assert (collection["state"], collection["exitStatus"], collection["signal"]) \
        == ("finished", None, "SIGUSR1")
    assert collection.trace()["signal"] == "SIGUSR1"


def test_the_command_inherits_nothing_of_the_daemons(host, subject, tmp_path):
    Collection(host, subject, "report", "report.txt", directory=str(tmp_path), wait=True)
    assert (tmp_path / "report.txt").read_text() \
        == "descriptors=0 token= other=kept blocked=0 ignored=0"


def test_live_bytes_are_those_of_the_stored_trace(host, subject, gate):
    collection = Collection(host, subject, "wait", gate)
    tid, = collection.tids()
    live = expect(collection.data(tid, size=100), 200).content
    assert len(live) == 100 and live.startswith(kit.PSB)
    assert collection.data(offset=20, size=30).content == live[20:50]
    assert collection.data(kind="ipt").content.startswith(live)
    assert expect(collection.data(offset=1 << 40), 200).content == b""
    for wrong, status in (tid + 1, 404), ("first", 400), (0, 400):
        kit.problem(collection.data(wrong), status)
    kit.problem(host.get(collection.path + "/cpus/0/data"), 404)
    gate.touch()
    assert collection.refresh(wait=True).trace().get("/threads/main/raw").content.startswith(live)
    assert "traceId" in kit.problem(collection.data(), 409)["detail"]


def test_a_snapshot_leaves_the_recording_running(host, subject, gate):
    collection = Collection(host, subject, "wait", gate, tags={"kind": "live"})
    collection.tids()
    early = kit.Trace(host, expect(collection.post("/snapshot", wait=True), 201).json())
    assert (early["state"], early["errors"], early["tags"]) == ("ready", 0, {"kind": "live"})
    collection.refresh()
    assert (collection["state"], collection["snapshotId"], collection["traceId"]) \
        == ("recording", early.id, None)
    gate.touch()
    before, after = early.addresses(), collection.refresh(wait=True).trace().addresses()
    assert 0 < len(before) < len(after) and after[:len(before)] == before
    kit.problem(collection.post("/snapshot"), 409)


def test_stop_stores_the_trace_and_the_command_runs_on(host, subject, gate):
    collection = Collection(host, subject, "wait", gate)
    pid, = collection.tids()
    stopped = expect(collection.post("/stop"), 200).json()
    assert (stopped["state"], stopped["exitStatus"]) == ("finished", None)
    assert collection.refresh().trace()["instructions"] > 0 and is_alive(pid)
    assert collection.post("/stop").json()["traceId"] == stopped["traceId"]
    gate.touch()
    kit.wait_until(lambda: collection.refresh()["exitStatus"] == 7, "the exit status")
    assert collection["traceId"] == stopped["traceId"]


def test_one_thread_can_be_stopped(host, subject, gate):
    collection = Collection(host, subject, "threads", gate)
    main, other = collection.tids(2)
    collection.record = expect(collection.post("/stop", tid=other), 200).json()
    assert collection["state"] == "recording"
    assert {each["tid"]: each["tracing"] for each in collection["threads"]} \
        == {main: True, other: False}
    kit.problem(collection.post("/stop", tid=os.getpid()), 404)
    gate.touch()
    collection.refresh(wait=True)
    assert collection.trace().addresses(other) == collection.trace("snapshotId").addresses(other)


def test_a_thread_cannot_be_traced_twice(host, subject, gate):
    collection = Collection(host, subject, "wait", gate)
    tid, = collection.tids()
    assert "already" in kit.problem(collection.post("/threads", json={"tid": tid}), 409)["detail"]
    faults = kit.problem(collection.post("/threads", json={"id": tid}), 400)["errors"]
    assert [fault["pointer"] for fault in faults] == ["/id", "/tid"]


def test_a_timeout_kills_the_command_and_keeps_its_trace(host, subject, gate):
    collection = Collection(host, subject, "wait", gate, timeout=1.5, wait=True)
    assert (collection["state"], collection["timedOut"], collection["signal"]) \
        == ("finished", True, "SIGKILL")
    trace = collection.trace()
    assert trace["recording"]["timedOut"] and trace["instructions"] > 0


def test_delete_ends_the_command_and_its_children(host, subject, gate):
    collection = Collection(host, subject, "fork", gate, tags={"deleted": "yes"})
    pids = collection.tids(2)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiter = pool.submit(kit.Client(host.url).get, collection.path, wait=True)
        expect(host.delete(collection.path), 204)
        assert waiter.result().status_code in (200, 404)
    kit.wait_until(lambda: not any(map(is_alive, pids)), "the processes to end")
    kit.problem(host.get(collection.path), 404)
    assert host.json("/v1/traces", tag="deleted")["traces"] == []


def test_requests_may_race_with_the_end(host, subject, gate):
    collection = Collection(host, subject, "wait", gate)
    collection.tids()

    def repeat(method, route):
        api, statuses = kit.Client(host.url), []
        while not statuses or statuses[-1] < 300:
            statuses.append(api.request(method, collection.path + route).status_code)
        return statuses[-1]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        lasts = pool.map(repeat, ["GET", "POST"] * 2, ["/threads/main/data", "/snapshot"] * 2)
        kit.wait_until(lambda: collection.refresh()["snapshotId"], "a snapshot")
        gate.touch()
        assert list(lasts) == [409] * 4
    assert collection.refresh(wait=True).trace()["errors"] == 0


def test_a_shutdown_keeps_the_trace_and_leaves_no_child(start_daemon, subject, gate):
    daemon = start_daemon("--allow-collect")
    pids = Collection(daemon.api, subject, "fork", gate, name="cut short").tids(2)
    stopped = Collection(daemon.api, subject, "wait", gate, name="stopped")
    pids += stopped.tids()
    expect(stopped.post("/stop"), 200)
    assert daemon.stop() == 0
    kit.wait_until(lambda: not any(map(is_alive, pids)), "the processes to end")
    daemon.start()
    cut, earlier = (kit.Trace(daemon.api, each).refresh()
                    for each in daemon.api.json("/v1/traces")["traces"])
    assert (cut["name"], earlier["name"]) == ("cut short", "stopped")
    assert cut["instructions"] > 0 and "interrupted" in cut.warnings()


def test_a_trace_that_cannot_be_stored_fails_the_collection(start_daemon, subject):
    daemon = start_daemon("--allow-collect", "--max-upload", "4K")
    collection = Collection(daemon.api, subject, "exit", 3, wait=True)
    assert (collection["state"], collection["traceId"], collection["exitStatus"]) \
        == ("failed", None, 3)
    assert "--max-upload" in collection["failure"]


def test_running_collections_are_limited_and_listed_in_pages(host, subject, gate):
    started = [Collection(host, subject, "wait", gate, bufferSize=4096) for _ in range(MAX_RUNNING)]
    reply = host.post(ROUTE, json={"command": [subject, "exit", "0"]})
    assert str(MAX_RUNNING) in kit.problem(reply, 503)["detail"]
    first = host.json(ROUTE, limit=10)
    second = host.json(ROUTE, limit=6, cursor=first["nextCursor"])
    assert [each["id"] for each in first["collections"] + second["collections"]] \
        == [each["id"] for each in reversed(started)]
    assert second["nextCursor"] is None
    expect(host.delete(started[0].path), 204)
    assert Collection(host, subject, "exit", 0, wait=True)["state"] == "finished"


def test_the_oldest_idle_collection_is_forgotten(start_daemon, subject, gate):
    # With so low a limit, no time goes into storing.
    api = start_daemon("--allow-collect", "--max-upload", "1").api
    running = Collection(api, subject, "wait", gate)
    ended = [Collection(api, subject, "exit", 0, timeout="1ms", wait=True)
             for _ in range(MAX_REMEMBERED)]
    assert [each["id"] for each in api.json(ROUTE)["collections"]] \
        == [each["id"] for each in reversed([running] + ended[1:])]


def test_a_target_that_is_not_there_is_named(host, subject, tmp_path):
    for body, cause in [({"command": ["no-such-program"]}, "no-such-program"),
                        ({"command": [subject], "directory": str(tmp_path / "gone")}, "gone"),
                        ({"pid": 2**31 - 1}, "no process")]:
        assert cause in kit.problem(host.post(ROUTE, json=body), 400)["detail"]
    assert host.json(ROUTE)["collections"] == []


@pytest.mark.parametrize("members, pointers", [
    ({"command": None}, [""]),
    ({"kernel": True}, [""]),
    ({"command": "ls -l"}, ["/command"]),
    ({"command": []}, ["/command"]),
    ({"command": ["", 5, None]}, ["/command/0", "/command/1", "/command/2"]),
    ({"command": ["x"] * 4097}, ["/command"]),
    ({"command": ["x" * (128 << 10)]}, ["/command"]),
    ({"buffersize": 1, "a/b~": None}, ["/buffersize", "/a~1b~0"]),
    ({"tids": [1]}, ["/tids"]),
    ({"command": None, "pid": "12", "directory": "/"}, ["/pid", "/directory"]),
    ({"command": None, "pid": 0, "tids": [5, {"tid": 5}, {"size": 1}, -1]},
     ["/pid", "/tids/1", "/tids/2/size", "/tids/2/tid", "/tids/3"]),
    ({"backend": "qemu", "perCpu": 1, "tsc": "no"}, ["/backend", "/perCpu", "/tsc"]),
    *(({"bufferSize": size}, ["/bufferSize"]) for size in (0, -1, 1.5, 2**64, "big", True, [1])),
    *(({"timeout": time}, ["/timeout"]) for time in (0, -5, "soon", "400d", False)),
    ({"name": "a\nb", "tags": {"a:b": "c", "n": 7}}, ["/name", "/tags/a:b", "/tags/n"]),
    ({"tags": ["job:7"]}, ["/tags"]),
    ({"tags": {str(key): "" for key in range(101)}}, ["/tags"]),
], ids=lambda value: str(value)[:40])
def test_every_fault_in_the_body_has_a_pointer(host, members, pointers):
    faults = kit.problem(host.post(ROUTE, json={"command": ["true"], **members}), 400)["errors"]
    assert [fault["pointer"] for fault in faults] == pointers
    assert host.json(ROUTE)["collections"] == []
