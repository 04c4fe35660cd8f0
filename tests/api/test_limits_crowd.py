"""A crowd of clients holds up neither short queries nor the health check."""

import contextlib
import http.client
import socket

import kit

TOTAL = 400000


def start_stream(daemon, trace):
    reader = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=30)
    reader.request("GET", f"{trace.path}/threads/main/instructions?format=ndjson")
    return contextlib.closing(reader)


def test_slow_readers_hold_up_only_other_long_replies(start_daemon):
    daemon = start_daemon("--max-workers", "1")
    trace = daemon.api.upload(kit.small_bundle(TOTAL))
    page = trace.get("/threads/main/instructions", count=10000).content
    assert len(page) > 256 << 10
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(start_stream(daemon, trace))
        first_reply = first.getresponse()
        second = stack.enter_context(start_stream(daemon, trace))
        assert trace.page(count=1)["total"] == TOTAL
        for _ in range(10):
            assert trace.get("/threads/main/instructions", count=10000).content == page
        assert len(daemon.workers()) <= 2
        whole = first_reply.read()
        assert whole.count(b"\n") >= TOTAL and second.getresponse().read() == whole


def test_the_wait_of_a_long_reply_is_bounded(start_daemon):
    daemon = start_daemon("--max-workers", "1", "--queue-timeout", "50ms")
    trace = daemon.api.upload(kit.small_bundle(TOTAL))
    with start_stream(daemon, trace) as reader, reader.getresponse():
        reply = trace.get("/threads/main/instructions", format="ndjson")
        assert "long replies" in kit.problem(reply, 503)["detail"]


def test_health_answers_at_the_connection_limit(start_daemon):
    daemon = start_daemon("--max-connections", "2")
    daemon.api.session.close()
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 30))
        kit.problem(kit.Client(daemon.url).get("/readyz"), 503)
        assert kit.Client(daemon.url).get("/healthz").ok
