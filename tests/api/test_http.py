"""What holds for every route: methods, parameters, bodies and connections."""

import contextlib
import http.client
import json
import socket
import subprocess

import pytest

import kit

INSTRUCTIONS = "/v1/traces/0/threads/main/instructions"
JUNK = b"no archive\n" * (2 << 20)


@pytest.fixture
def connection(daemon):
    """A client that sends paths as they are, and its whole body before it reads."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port, 60)) as opened:
        yield opened


def ask(connection, method, target, body=None):
    connection.request(method, target, body)
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


def test_an_unknown_route_points_to_the_contract(api):
    for path in "/ui", "/v1", "/v1/trace", "/v1/traces//threads", "/healthz/more":
        assert "/openapi.yaml" in kit.problem(api.get(path), 404)["detail"]


def test_a_trailing_slash_is_ignored(api):
    assert "traces" in api.json("/v1/traces/")


@pytest.mark.parametrize("method, path, allowed", [
    ("PUT", "/v1/traces", {"GET", "HEAD", "POST"}),
    ("POST", "/v1/traces/0", {"GET", "HEAD", "PATCH", "DELETE"}),
    ("GET", "/v1/validate", {"POST"}),
])
def test_a_wrong_method_is_told_the_right_ones(api, method, path, allowed):
    reply = api.request(method, path)
    kit.problem(reply, 405)
    assert set(reply.headers["Allow"].split(", ")) == allowed


@pytest.mark.parametrize("route", ["", "/bundle", "/threads/main/raw", "/threads/7/raw",
                                   "/threads/main/instructions?format=ndjson"])
def test_head_gives_the_headers_of_get(api, trace, route):
    head, get = api.request("HEAD", trace.path + route), trace.get(route)
    assert head.status_code == get.status_code and get.content
    for name in "Content-Type", "Content-Length", "Content-Disposition":
        assert head.headers.get(name) == get.headers.get(name)


def test_head_of_a_streamed_reply_ends_with_its_headers(daemon, trace):
    target = f"{trace.path}/threads/main/instructions?format=ndjson"
    with socket.create_connection(("127.0.0.1", daemon.port), 60) as client:
        client.sendall(f"HEAD {target} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                       "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
                       .encode())
        headers, _, rest = client.makefile("rb").read().partition(b"\r\n\r\n")
    assert headers.startswith(b"HTTP/1.1 200")
    assert not rest or rest.startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("target, words", [
    ("/healthz?x=1", "takes none"),
    (f"{INSTRUCTIONS}?cuont=1", '"cuont": this route takes start, time, count'),
    (f"{INSTRUCTIONS}?count=1&count=2", '"count" is repeated'),
    (f"{INSTRUCTIONS}?count=-1", '"count" must be'),
    (f"{INSTRUCTIONS}?count=", '"count" must be'),
    (f"{INSTRUCTIONS}?count=100001", "format=ndjson"),
    (f"{INSTRUCTIONS}?start=0x10", '"start" must be a decimal integer'),
    (f"{INSTRUCTIONS}?start=9223372036854775808", "64 bits"),
    (f"{INSTRUCTIONS}?start=1&time=2", "not both"),
    (f"{INSTRUCTIONS}?time=1.5", "nanoseconds"),
    (f"{INSTRUCTIONS}?format=xml", "one of json, ndjson, text"),
    ("/v1/traces/0?wait=maybe", "true or false"),
    ("/v1/traces?limit=0", "from 1 to 100000"),
    ("/v1/traces?cursor=abc", "nextCursor"),
    ("/v1/traces?tag=branch=main", "KEY:VALUE"),
    ("/v1/traces?" + "tag=a:b&" * 101, "100 tags"),
    ("/v1/traces?q=100%", "%25"),
    ("/v1/traces?q=a%00b", "NUL"),
    ("/v1/traces?q=caf%E9", "UTF-8"),
    ("/v1/traces/a%00b", "NUL"),
], ids=lambda value: value[-24:])
def test_a_bad_parameter_is_explained(connection, target, words):
    status, problem = ask(connection, "GET", target)
    assert status == 400 and words in problem["detail"]


def test_an_escaped_slash_is_no_separator(connection, trace):
    assert ask(connection, "GET", f"{trace.path}%2Fthreads")[0] == 404


@pytest.mark.parametrize("query", ["wait", "wait=1", "wait=True", "wait=false&&"])
def test_a_flag_may_be_spelled_as_clients_do(connection, trace, query):
    assert ask(connection, "GET", f"{trace.path}?{query}")[0] == 200


def test_a_connection_outlives_errors_and_streams(connection, trace):
    connection.connect()
    first = connection.sock
    for target, status in ("/none", 404), (f"{trace.path}/bundle", 200), ("/v1/traces?x=1", 400):
        connection.request("GET", target)
        reply = connection.getresponse()
        assert reply.read() and reply.status == status
    assert connection.sock is first


@pytest.mark.parametrize("arguments", [
    ["--data-binary", "@bundle.tar"],
    ["-T", "bundle.tar", "-X", "POST"],
    ["-T", "-", "-X", "POST"],
    ["-F", "bundle=@bundle.tar"],
    ["-F", "a=@trace.json", "-F", "b=@modules/demo", "-F", "c=@threads/100.intelpt_trace"],
], ids=" ".join)
def test_plain_curl_uploads(daemon, bundle, tmp_path, arguments):
    bundle.write(tmp_path)
    (tmp_path / "bundle.tar").write_bytes(bundle.tar())
    result = subprocess.run(
        ["curl", "-qsS", "--noproxy", "*", *arguments, f"{daemon.url}/v1/traces?wait=true"],
        cwd=tmp_path, input=bundle.tar(), stdout=subprocess.PIPE, check=True, timeout=60)
    record = json.loads(result.stdout)
    assert record.get("instructions") == len(bundle.thread.addresses), record


def test_a_refusal_comes_in_place_of_100_continue(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), 60) as client:
        client.sendall(b"POST /v1/traces?nmae=x HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                       b"Content-Length: 1000000000\r\nExpect: 100-continue\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("method, target, status", [
    ("POST", "/v1/traces?nmae=x", 400),
    ("POST", "/none", 404),
    ("PUT", "/v1/traces", 405),
    ("POST", "/v1/modules/missing", 413),
    ("POST", "/v1/traces", 415),
])
def test_a_refusal_reaches_a_client_that_keeps_sending(connection, method, target, status, chunked):
    assert ask(connection, method, target, iter([JUNK]) if chunked else JUNK)[0] == status


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/validate", "/v1/modules"])
def test_a_body_over_the_limit_is_refused_before_it_is_sent(start_daemon, bundle, path):
    daemon = start_daemon("--max-upload", "1M")
    with socket.create_connection(("127.0.0.1", daemon.port), 60) as client:
        client.sendall(b"POST %b HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 1048577\r\n"
                       b"Expect: 100-continue\r\n\r\n" % path.encode())
        assert client.recv(12) == b"HTTP/1.1 413"
    of_unknown_length = iter([bundle.tar(), bytes(1 << 20)])
    assert "--max-upload" in kit.problem(daemon.api.post(path, of_unknown_length), 413)["detail"]


def test_an_abandoned_upload_stores_nothing(start_daemon, bundle):
    daemon, body = start_daemon(), bundle.tar()
    with socket.create_connection(("127.0.0.1", daemon.port), 60) as client:
        client.sendall(b"POST /v1/traces HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                       b"Content-Length: %d\r\n\r\n%b" % (len(body) + 1, body))
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert daemon.api.json("/v1/traces")["traces"] == []


def test_a_client_may_leave_in_mid_stream(api):
    trace = api.upload(kit.small_bundle(50000))
    with trace.get("/threads/main/instructions", format="ndjson", stream=True) as reply:
        assert reply.headers["Transfer-Encoding"] == "chunked" and next(reply.iter_lines())
    assert trace.page(start=-1)["total"] == 50000


@pytest.mark.parametrize("headers", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
def test_every_route_refuses_another_site(api, headers):
    routes = list(map(json.loads, kit.run_command("routes", check=True).stdout.splitlines()))
    assert routes
    for route in routes + [{"method": "OPTIONS", "path": "/unknown"}]:
        reply = api.request(route["method"], route["path"], headers=headers)
        detail = kit.problem(reply, 403)["detail"]
        assert "other.example" in detail and "--allow-host" in detail


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP"])
def test_without_tokens_a_proxy_must_be_named(api, start_daemon, header):
    headers = {header: "192.0.2.7"}
    assert "token create" in kit.problem(api.get("/v1/traces", headers=headers), 403)["detail"]
    assert start_daemon("--allow-host", "proxy.example").api.get("/v1/traces", headers=headers).ok


def test_a_page_from_another_site_stores_nothing(api, bundle):
    kit.problem(api.post("/v1/traces", bundle, tag="from:afar", headers={"Origin": "null"}), 403)
    assert api.json("/v1/traces", tag="from:afar")["traces"] == []


def test_which_hosts_and_origins_are_the_daemons_own(start_daemon):
    api = start_daemon("--allow-host", "Traces.example", "--allow-host", "proxy.example:8443").api
    cases = [
        ("localhost:8734", None, 200),
        ("LOCALHOST.", None, 200),
        ("depot.localhost", None, 200),
        ("[::1]:8734", "http://[::1]:8734", 200),
        ("192.0.2.7:8734", "http://192.0.2.7:8734", 200),
        ("traces.example:8734", "http://traces.example:8734", 200),
        ("traces.example:443", "https://traces.example", 200),
        ("127.0.0.1:8734", "https://traces.example", 200),
        ("127.0.0.1:8734", "https://proxy.example:8443", 200),
        ("127.0.0.1:8734", "https://proxy.example", 403),
        ("traces.example:8734", "http://traces.example:3000", 403),
        ("localhost:8734", "http://localhost:3000", 403),
        ("localhost:8734", "http://localhost:8734.other.example", 403),
        ("localhost", "file://localhost", 403),
        ("localhost", "", 403),
        ("other.example", "http://other.example", 403),
        ("localhost.other.example", None, 403),
        ("127.0.0.1.other.example", None, 403),
        ("sub.traces.example", None, 403),
        ("notlocalhost", None, 403),
        ("localhost@other.example", None, 403),
        ("[::1].other.example", None, 403),
        ("x" * 300, None, 403),
    ]
    for host, origin, status in cases:
        reply = api.get("/healthz", headers={"Host": host, "Origin": origin})
        assert reply.status_code == status, (host, origin)


@pytest.mark.parametrize("name", ["https://traces.example", "*", ".example", "a.example,b.example"])
def test_allow_host_takes_one_name(tmp_path, name):
    result = kit.run_command("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0",
                             "--allow-host", name)
    assert result.returncode == 2 and "NAME or NAME:PORT" in result.stderr
    assert not (tmp_path / "data").exists()
