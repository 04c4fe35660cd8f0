"""Each limit refuses quickly and by name, and the daemon serves on."""

import concurrent.futures
import contextlib
import http.client
import json
import os
import select
import signal
import socket
from pathlib import Path

import pytest

import kit
from kit.client import expect
from kit.folder import edit_catalog
from kit.jobs import stall_job

POST = b"POST /v1/traces HTTP/1.1\r\nHost: 127.0.0.1\r\n"


def connect(daemon, first_bytes=b""):
    client = socket.create_connection(("127.0.0.1", daemon.port), 30)
    client.sendall(first_bytes)
    return client


def refusal(reply, status):
    assert ("Retry-After" in reply.headers) == (status == 503)
    return kit.problem(reply, status)["detail"]


def test_the_unpacked_size_has_a_limit_of_its_own(start_daemon, bundle):
    body = kit.zip_archive({**bundle.entries(), "padding": bytes(4 << 20)})
    assert "--max-unpacked" in refusal(
        start_daemon("--max-unpacked", "1M").api.post("/v1/traces", body), 413)
    start_daemon("--max-upload", len(body), "--max-unpacked", "8M").api.upload(body)


def test_a_refusal_does_not_wait_for_the_end_of_the_body(start_daemon, bundle):
    daemon, body = start_daemon("--max-files", "1"), bundle.tar()
    with connect(daemon, POST + b"Content-Length: %d\r\n\r\n%b" % (1 << 34, body)) as client:
        for _ in range(1000):
            client.sendall(bytes(64 << 10))
            if select.select([client], [], [], 0.01)[0]:
                break
        reply = http.client.HTTPResponse(client)
        reply.begin()
        assert reply.status == 413 and reply.will_close
        assert "--max-files" in json.load(reply)["detail"]
    # This client reads nothing until it has sent everything.
    assert "--max-files" in refusal(daemon.api.post("/v1/traces", body + bytes(32 << 20)), 413)


def test_a_connection_too_many_is_told_so(start_daemon):
    daemon = start_daemon("--max-connections", "2")
    other = kit.Client(daemon.url)
    with connect(daemon), connect(daemon):
        assert "--max-connections" in refusal(other.get("/v1/traces"), 503)
    kit.wait_until(lambda: other.get("/v1/traces").ok, "a free connection")


@pytest.mark.parametrize("start, drip", [
    (b"", b""), (POST + b"X-Slow: ", b"x"), (POST + b"Content-Length: 99999\r\n\r\n", b"x")])
def test_an_idle_or_dribbling_client_is_cut_off(start_daemon, start, drip):
    daemon = start_daemon("--client-timeout", "1s")
    with connect(daemon, start) as client, contextlib.suppress(ConnectionError):
        kit.wait_until(lambda: client.sendall(drip) or select.select([client], [], [], 0.1)[0],
                       "the daemon to hang up")
        assert client.recv(1) == b""
    kit.wait_until(lambda: not daemon.workers(), "the worker to end")


def test_a_client_that_keeps_the_rate_may_take_longer(start_daemon, bundle):
    daemon, body = start_daemon("--client-timeout", "1s", "--min-client-rate", "100"), bundle.tar()

    def pieces(size=len(body) // 20):
        for at in range(0, len(body), size):
            select.select([], [], [], 0.1)
            yield body[at:at + size]
    daemon.api.upload(pieces())


def test_a_stalled_reader_loses_its_worker(start_daemon):
    daemon = start_daemon("--max-workers", "1", "--client-timeout", "1s")
    trace = daemon.api.upload(kit.small_bundle(100000))
    request = (f"GET {trace.path}/threads/main/instructions?format=ndjson HTTP/1.1\r\n"
               "Host: 127.0.0.1\r\n\r\n")
    with connect(daemon, request.encode()) as client:
        assert client.recv(12) == b"HTTP/1.1 200"
        kit.wait_until(lambda: not daemon.workers(), "the worker to end")


def test_requests_queue_for_a_worker(start_daemon, bundle):
    daemon = start_daemon("--max-workers", "2")
    path = daemon.api.upload(bundle).path + "/threads/main/instructions"
    with concurrent.futures.ThreadPoolExecutor(64) as pool:
        pages = list(pool.map(lambda _: kit.Client(daemon.url).json(path, count=5), range(64)))
    assert pages == pages[:1] * 64


def test_the_wait_for_a_worker_is_bounded(start_daemon, bundle):
    daemon = start_daemon("--max-workers", "1", "--queue-timeout", "50ms")
    with connect(daemon, POST + b"Content-Length: 9\r\n\r\n"):
        kit.wait_until(daemon.workers, "the upload to take the worker")
        assert "--max-workers" in refusal(daemon.api.post("/v1/traces", bundle), 503)


def test_a_worker_that_hangs_is_stopped(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    daemon.flags = ["--request-timeout", "1ms"]
    daemon.restart()
    assert "--request-timeout" in refusal(trace.get("/threads/main/instructions"), 503)


def test_workers_are_confined(start_daemon, bundle):
    daemon = start_daemon()
    if "seccomp" in daemon.log():
        pytest.skip("the kernel has no seccomp")
    daemon.api.upload(bundle).page()

    def filters(pid):
        return int(Path(f"/proc/{pid}/status").read_text().split("Seccomp_filters:")[1].split()[0])
    assert {filters(pid) for pid in daemon.workers()} == {filters(daemon.process.pid) + 1}


def test_a_full_queue_refuses_and_a_delete_stops_the_job(start_daemon, bundle):
    daemon = start_daemon("--max-queued-jobs", "1")
    trace, worker = stall_job(daemon, bundle)
    assert "--max-queued-jobs" in refusal(daemon.api.post("/v1/traces", bundle), 503)
    expect(daemon.api.post("/v1/validate", bundle), 200)
    expect(daemon.api.delete(trace.path), 204)
    kit.wait_until(lambda: worker not in daemon.workers(), "the job's worker to end")
    daemon.api.upload(bundle)
    assert "indexing failed" not in daemon.log()


@pytest.mark.parametrize("how, tries", [(signal.SIGTERM, 0), (signal.SIGKILL, 1)])
def test_only_the_daemons_death_costs_a_try(start_daemon, bundle, how, tries):
    daemon = start_daemon()
    trace, worker = stall_job(daemon, bundle)
    daemon.stop(how)
    if how == signal.SIGKILL:
        os.kill(worker, signal.SIGCONT)
    assert edit_catalog(daemon, "SELECT tries FROM jobs") == [(tries,)]

    edit_catalog(daemon, "UPDATE jobs SET tries = tries + 19")
    daemon.start()
    assert trace.refresh()["state"] == ("failed" if tries else "ready")
    assert not tries or "server died" in trace["failure"]


@pytest.mark.local_folder
def test_a_spell_of_crashes_puts_a_job_off_and_does_not_fail_it(start_daemon, bundle):
    daemon = start_daemon()
    edit_catalog(daemon, "CREATE TRIGGER earlier_crashes AFTER INSERT ON jobs"
                         " BEGIN UPDATE jobs SET tries = 15 WHERE trace = NEW.trace; END")
    trace, worker = stall_job(daemon, bundle)
    daemon.stop(signal.SIGKILL)
    os.kill(worker, signal.SIGCONT)
    edit_catalog(daemon, "DROP TRIGGER earlier_crashes")

    daemon.start()
    daemon.api.upload(bundle)
    assert edit_catalog(daemon, "SELECT tries, holder FROM jobs") == [(16, None)]
    edit_catalog(daemon, "UPDATE jobs SET available_at_ms = 0")
    daemon.restart()
    assert trace.refresh()["state"] == "ready"
