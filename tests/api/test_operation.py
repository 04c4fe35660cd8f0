"""What operators and caches see: metrics, the log, request ids and ETags."""

import os
import re
import shlex
import signal
import socket

import pytest

import kit
from kit.client import expect
from kit.folder import blob_sizes

SAMPLE = re.compile(r'tracedepot_(\w+(?:{\w+="[^"]*"(?:,\w+="[^"]*")*})?) ([\d.]+)')


def metrics(api):
    reply = expect(api.get("/metrics"), 200)
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    found, family = {}, None
    for line in reply.text.splitlines():
        if line.startswith("# TYPE "):
            family = line.split()[2]
        elif not line.startswith("# HELP "):
            name, value = SAMPLE.fullmatch(line).groups()
            assert line.startswith(family) and name not in found
            found[name] = float(value)
    return found


def logged(daemon, request_id):
    """The fields of a request's one line, which is written after its reply."""
    line, = kit.wait_until(lambda: [line for line in daemon.log().splitlines()
                                    if f" request_id={request_id} " in line], "the log")
    return dict(field.split("=", 1) for field in shlex.split(line))


def test_metrics_count_what_was_stored(start_daemon, bundle):
    daemon = start_daemon()
    trace, _ = (daemon.api.upload(bundle, headers={"Idempotency-Key": "k"}) for _ in range(2))
    kit.wait_until(lambda: metrics(daemon.api)["index_duration_seconds_count"], "the job's end")
    blobs = sum(blob_sizes(daemon).values())
    assert metrics(daemon.api).items() >= {
        "uploads_total": 1, "upload_bytes_total": trace["sizeBytes"], "stored_bytes": blobs,
        "http_request_bytes_total": 2 * len(bundle.tar()),
        'traces{state="ready"}': 1, 'traces{state="indexing"}': 0,
        'jobs{state="queued"}': 0, 'jobs{state="running"}': 0,
        "index_instructions_total": trace["instructions"],
        "index_packet_bytes_total": trace["packetBytes"],
        "index_libipt_bytes_total": trace["libiptBytes"], "worker_crashes_total": 0}.items()
    daemon.api.delete(trace.path)
    assert metrics(daemon.api)['traces{state="ready"}'] == 0
    kit.wait_until(lambda: metrics(daemon.api)["stored_bytes"] == 0, "the blobs to go")


def test_clients_cannot_multiply_labels(start_daemon):
    api = start_daemon().api
    for number in range(5):
        api.get(f"/v1/traces/odd{number}")
        api.request(f"ODD{number}", f"/odd{number}")
    found = metrics(api)
    assert "odd" not in str(found).lower()
    assert found['http_requests_total{method="none",route="none",status="404"}'] == 5
    labels = 'method="GET",route="/v1/traces/{id}",status="404"'
    buckets = [count for name, count in found.items() if f"_bucket{{{labels}," in name]
    assert buckets == sorted(buckets)
    assert found[f'http_request_duration_seconds_bucket{{{labels},le="+Inf"}}'] == 5
    assert 0 < found[f"http_request_duration_seconds_sum{{{labels}}}"]


def test_a_crash_is_counted_once(start_daemon, bundle):
    daemon = start_daemon()

    def body():
        yield bundle.tar()[:512]
        os.kill(kit.wait_until(daemon.workers, "a worker")[0], signal.SIGKILL)
        yield bundle.tar()[512:]

    reply = daemon.api.post("/v1/traces", body())
    assert logged(daemon, reply.json()["requestId"])["level"] == "error"
    assert metrics(daemon.api)["worker_crashes_total"] == 1


@pytest.mark.parametrize("route",
                         ["", "/bundle", "/threads/main/raw", "/threads/main/instructions"])
def test_a_request_has_one_line_in_the_log(daemon, trace, route):
    reply = trace.get(route)
    assert logged(daemon, reply.headers["X-Request-Id"]).items() >= {
        "level": "info", "event": "request", "client": "127.0.0.1", "method": "GET",
        "path": trace.path + route, "status": "200", "bytes_out": str(len(reply.content))}.items()


def test_a_problem_names_its_request(daemon):
    reply = daemon.api.get("/v1/traces/a%0Alevel=error", headers={"X-Request-Id": "ci-7/job.2"})
    problem = kit.problem(reply, 404)
    assert problem["requestId"] == reply.headers["X-Request-Id"] == "ci-7/job.2"
    assert logged(daemon, "ci-7/job.2")["level"] == "info"


@pytest.mark.parametrize("unfit", ["", "two words", 'a"b', "x" * 129, "\xe9"])
def test_an_unfit_request_id_is_replaced(api, unfit):
    ids = {api.get("/healthz", headers={"X-Request-Id": unfit}).headers["X-Request-Id"]
           for _ in range(2)}
    assert len(ids) == 2 and all(re.fullmatch("[0-9a-f]{16}", each) for each in ids)


def test_an_abandoned_upload_is_logged(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port)) as client:
        client.sendall(b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: left\r\n"
                       b"Expect: 100-continue\r\nContent-Length: 9999\r\n\r\n")
        assert b" 100 " in client.recv(100)
    assert logged(daemon, "left").items() >= {"status": "499", "cut_short": "true"}.items()


def test_a_known_reply_needs_no_worker(start_daemon, bundle):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle)
    paths = [trace.path + route for route in (
        "/bundle", "/bundle?format=zip", "/bundle?compact=true", "/profile", "/coverage",
        "/threads/main/raw", "/threads/main/stack", "/threads/main/stack?at=3",
        f"/diff?against={trace.id}")] + [f"/buildid/{kit.demo().build_id}/executable"]
    first = {path: expect(daemon.api.get(path), 200) for path in paths}
    assert len({reply.headers["ETag"] for reply in first.values()}) == len(paths)
    daemon.restart()
    for path, reply in first.items():
        tag = reply.headers["ETag"]
        for known in tag, f'"other", W/{tag}', "*":
            again = expect(daemon.api.get(path, headers={"If-None-Match": known}), 304)
            assert again.headers["ETag"] == tag and not again.content
    assert daemon.workers() == []
    for path, reply in first.items():
        assert daemon.api.get(path, headers={"If-None-Match": '"other"'}).content == reply.content
    daemon.api.delete(trace.path)
    kit.problem(trace.get("/profile", headers={"If-None-Match": "*"}), 404)


def test_tags_change_when_a_module_arrives(api):
    bundle = kit.small_bundle(mark="changes the tags")
    module = bundle.files.pop("modules/demo")
    trace = api.upload(bundle)
    tags = {route: trace.get(route).headers["ETag"] for route in ("/bundle", "/profile")}
    expect(api.post("/v1/modules", module), 201)
    trace.refresh()
    for route, tag in tags.items():
        expect(trace.get(route, headers={"If-None-Match": tag}), 200)
