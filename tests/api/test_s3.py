"""Blobs in a real object store, behind a proxy that checks signatures and injects faults."""

import concurrent.futures
import contextlib
import hashlib
import random
import re
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

import kit
from kit import services
from kit.client import expect
from kit.issuer import Issuer
from kit.s3_proxy import Proxy, corrupt, cut, hang_up, refuse
from test_operation import metrics

GET_BLOB = r"^GET .*/[0-9a-f]{64}$"
COMPLETE = r"^POST .*\?uploadId="


@pytest.fixture
def proxy(s3):
    with contextlib.closing(Proxy(s3.env)) as server:
        yield server


@pytest.fixture
def place(postgres, s3):
    """The options that name a new cluster."""
    return ["--catalog", postgres.new_database(), "--blobs", s3.new_prefix()]


@pytest.fixture
def join(proxy, place, start_daemon):
    return lambda *flags: start_daemon(*place, *flags, env=proxy.env)


@pytest.fixture
def cold(join, bundle):
    """`bundle` as a trace, in a daemon that has none of its blobs."""
    record = join().api.upload(bundle).record
    return kit.Trace(join().api, record)


@pytest.fixture(scope="module")
def large_module():
    """Of three parts."""
    return kit.demo().data + random.Random(1).randbytes(33 << 20)


def key_of(place, data):
    digest = hashlib.sha256(data).hexdigest()
    return f"{place[-1].removeprefix('s3://')}/{digest[:2]}/{digest}"


def refusal(tmp_path, place, env):
    result = kit.run_command("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", *place,
                             env=env)
    assert result.returncode and env["AWS_SECRET_ACCESS_KEY"] not in result.stderr
    return result.stderr


def test_a_blob_is_sent_once_and_stays_in_the_cache(join, proxy, bundle):
    daemon = join()
    daemon.api.upload(bundle)
    sent = proxy.seen("^PUT")
    trace = daemon.api.upload(bundle)
    assert proxy.seen("^PUT") == sent and len(set(sent)) == len(sent) >= 4
    assert proxy.connections < len(proxy.requests) / 2
    checked = proxy.seen(GET_BLOB)  # before the second upload relied on them
    daemon.api.upload(bundle)
    daemon.restart()
    assert trace.addresses() == bundle.thread.addresses
    assert proxy.seen(GET_BLOB) == checked and len(set(checked)) == len(checked)
    assert metrics(daemon.api)["cache_hits_total"] > 0


def test_a_cached_blob_is_sent_again_if_another_daemon_has_removed_it(join, bundle):
    first, second = join(), join()
    expect(second.api.delete(first.api.upload(bundle).path), 204)
    again = first.api.upload(bundle)
    assert kit.Trace(join().api, again.record).addresses() == bundle.thread.addresses


def test_a_blob_is_fetched_once_however_many_ask(cold, proxy, bundle):
    def read(_):
        return kit.Trace(kit.Client(cold.client.url), cold.record).addresses()

    proxy.requests.clear()
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert list(pool.map(read, range(6))) == [bundle.thread.addresses] * 6
    fetched = proxy.seen(GET_BLOB)
    assert len(set(fetched)) == len(fetched) == metrics(cold.client)["cache_misses_total"] > 0


def test_a_cache_smaller_than_the_blobs_still_serves(join, bundle):
    daemon = join("--cache-size", "4K")
    assert daemon.api.upload(bundle).addresses() == bundle.thread.addresses
    assert sum(file.stat().st_size for file in (daemon.data / "cache").iterdir()) <= 4096


@pytest.mark.parametrize("fault", [refuse(500, "InternalError"), refuse(503, "SlowDown"), cut,
                                   corrupt], ids=["500", "503", "cut", "corrupt"])
def test_a_failed_download_is_tried_again(cold, proxy, bundle, fault):
    proxy.spoil(GET_BLOB, fault, 1)
    assert cold.addresses() == bundle.thread.addresses
    assert metrics(cold.client)["s3_retries_total"] == 1


def test_a_slow_down_is_sat_out(join, proxy, bundle):
    daemon = join()
    proxy.spoil("^PUT", refuse(503, "SlowDown"), 5)
    expect(daemon.api.post("/v1/modules", kit.library().data), 201)
    assert len(proxy.seen("^PUT .*/[0-9a-f]{64}$")) == 6
    proxy.spoil("list-type", refuse(503, "SlowDown"), 1)
    expect(daemon.api.get("/readyz"), 200)


def test_readiness_tries_a_write_seldom_and_leaves_nothing(join, proxy, s3, bundle):
    api = join().api
    for _ in range(5):
        expect(api.get("/readyz"), 200)
    assert len(proxy.seen("^PUT .*-trial")) == 1
    for query in "uploads=", "list-type=2":
        assert b"-trial" not in services.s3_request(s3.env, "GET", f"{s3.BUCKET}?{query}")
    proxy.spoil("^PUT", refuse(403, "AccessDenied"))
    kit.problem(api.post("/v1/traces", bundle), 503)
    assert "AccessDenied" in kit.problem(api.get("/readyz"), 503)["detail"]
    kit.problem(join().api.get("/readyz"), 503)
    proxy.rules.clear()
    kit.wait_until(lambda: api.get("/readyz").ok, "readiness")


@pytest.fixture(params=["container", "web-identity"])
def issuer(request, proxy, tmp_path):
    with contextlib.closing(Issuer(request.param, proxy, tmp_path / "token")) as server:
        yield server


def test_a_roles_credentials_are_renewed(start_daemon, place, proxy, issuer, bundle):
    issuer.lifetime = 3
    daemon = start_daemon(*place, env=issuer.env)
    # Before they expire, and with the token that the file has by then.
    issuer.lifetime = 3600
    issuer.rotate_token()
    kit.wait_until(lambda: daemon.api.get("/readyz").ok and issuer.lifetimes[-1] > 3, "a renewal")
    count = len(issuer.lifetimes)
    daemon.api.upload(bundle).page()
    assert len(issuer.lifetimes) == count
    # And when the store refuses them.
    issuer.valid.clear()
    daemon.api.upload(kit.small_bundle(300))
    assert len(issuer.lifetimes) == count + 1
    issuer.valid.clear()
    issuer.is_down = True
    detail = kit.problem(daemon.api.post("/v1/modules", kit.library().data), 503)["detail"]
    assert "role's credentials" in detail
    seen = detail + daemon.log()
    for pid in daemon.workers():
        with contextlib.suppress(OSError):  # it has ended, or only root may look
            seen += Path(f"/proc/{pid}/environ").read_text()
    assert not re.search(f"Secret|AWS_|{proxy.secret}", seen)


def test_old_credentials_serve_while_renewal_fails(start_daemon, place, issuer):
    issuer.lifetime = 5
    daemon = start_daemon(*place, env=issuer.env)
    issuer.is_down = True
    kit.wait_until(lambda: expect(daemon.api.get("/readyz"), 200) is not None
                   and "cannot renew credentials" in daemon.log(), "a failed renewal")


def test_a_reply_without_usable_credentials_is_refused(tmp_path, place, issuer):
    issuer.session = "Secret\nX-Injected: 1"
    result = kit.run_command("fsck", *place, env=issuer.env)
    assert "no valid credentials" in result.stderr and "Secret" not in result.stderr


def test_corrupt_bytes_are_neither_served_nor_kept(cold, proxy, bundle):
    proxy.spoil(GET_BLOB, corrupt)
    kit.problem(cold.get("/threads/main/raw"), 500)
    kit.problem(cold.get("/threads/main/instructions"), 500)
    assert metrics(cold.client)["cache_bytes"] == 0
    proxy.rules.clear()
    assert cold.addresses() == bundle.thread.addresses


def test_an_outage_gives_503_and_passes(cold, proxy, bundle):
    api, other = cold.client, kit.small_bundle(1000)
    proxy.spoil("", hang_up)
    assert "object store" in kit.problem(api.get("/readyz"), 503)["detail"]
    kit.problem(cold.get("/threads/main/instructions"), 503)
    kit.problem(api.post("/v1/traces", other), 503)
    assert len(api.json("/v1/traces")["traces"]) == 1
    proxy.rules.clear()
    expect(api.get("/readyz"), 200)
    assert cold.addresses() == bundle.thread.addresses


def test_a_daemon_killed_during_a_fetch_serves_no_partial_file(join, proxy, bundle):
    record, daemon = join().api.upload(bundle).record, join()
    trace, killed = kit.Trace(daemon.api, record), threading.Event()

    def cut_and_kill(exchange):
        cut(exchange)
        kit.wait_until(lambda: any(file.stat().st_size for file in daemon.data.glob("cache/*")),
                       "half a file")
        daemon.kill()
        killed.set()

    proxy.spoil(GET_BLOB, cut_and_kill, 1)
    with pytest.raises(OSError):
        trace.page()
    assert killed.wait(30)
    daemon.start()
    assert trace.addresses() == bundle.thread.addresses


def test_a_large_blob_goes_in_parts_despite_faults(join, proxy, s3, place, large_module):
    def lose_the_reply(exchange):
        exchange.forward()
        hang_up(exchange)

    proxy.spoil(r"partNumber=2", refuse(500, "InternalError"), 2)
    proxy.spoil(COMPLETE, refuse(200, "InternalError"), 1)
    proxy.spoil(COMPLETE, lose_the_reply, 1)
    proxy.spoil(COMPLETE, refuse(404, "NoSuchUpload"))
    expect(join().api.post("/v1/modules", large_module), 201)
    assert len(proxy.seen("partNumber=")) == 3 + 2
    assert services.s3_request(s3.env, "GET", key_of(place, large_module)) == large_module


@pytest.mark.parametrize("pattern, status", [("partNumber=3", 500), (COMPLETE, 200)])
def test_an_upload_in_parts_is_aborted(join, proxy, s3, place, large_module, pattern, status):
    proxy.spoil(pattern, refuse(status, "InternalError"))
    reply = join().api.post("/v1/modules", large_module)
    assert "InternalError" in kit.problem(reply, 503)["detail"]
    assert len(proxy.seen(r"^DELETE .*\?uploadId=")) == 1
    unfinished = services.s3_request(s3.env, "GET", f"{s3.BUCKET}?uploads=").decode()
    assert key_of(place, large_module).partition("/")[2] not in unfinished


def test_fsck_reads_the_bucket_page_by_page(join, proxy, s3, place, bundle):
    def fsck():
        return kit.run_command("fsck", *place, env=proxy.env)

    def shorten(exchange):
        query = exchange.path.partition("?")[2].replace("max-keys=1000", "max-keys=2")
        exchange.answer(200, services.s3_request(s3.env, "GET", f"{s3.BUCKET}?{query}"))

    trace = join().api.upload(bundle)
    for stray in b"a", b"b", b"c":
        services.s3_request(s3.env, "PUT", key_of(place, stray), stray)
    services.s3_request(s3.env, "PUT", key_of(place, b"a") + ".txt", b"not a blob")
    proxy.spoil("max-keys=1000", shorten)
    result = fsck()
    assert result.returncode == 0 and "stray blobs: 3 (3 bytes)" in result.stdout
    assert len(proxy.seen("continuation-token=")) >= 3

    packets = expect(trace.get("/threads/main/raw"), 200).content
    services.s3_request(s3.env, "PUT", key_of(place, packets), packets[::-1])
    result = fsck()
    assert result.returncode == 1 and f"trace {trace.id}" in result.stdout

    proxy.spoil(GET_BLOB, refuse(403, "ExpiredToken"))
    result = fsck()
    assert "AWS_SESSION_TOKEN" in result.stderr and "fault" not in result.stdout


def test_a_mistyped_bucket_or_prefix_is_refused(tmp_path, start_daemon, s3, place, bundle):
    start_daemon(*place, env=s3.env).api.upload(bundle)
    assert "create the bucket" in refusal(tmp_path, [*place[:3], "s3://mistyped"], s3.env)
    assert "it is empty" in refusal(tmp_path, [*place[:3], place[3] + "x"], s3.env)


def test_a_new_cluster_creates_its_bucket(tmp_path, start_daemon, place, proxy):
    place[3] = "s3://fresh"
    proxy.spoil("^PUT", refuse(403, "AccessDenied"), 1)
    assert "does not exist, and cannot be created" in refusal(tmp_path, place, proxy.env)
    assert "bucket created" in start_daemon(*place, env=proxy.env).log()


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
@pytest.mark.parametrize("value", ["", "mistyped"])
def test_wrong_credentials_are_named_at_start(tmp_path, place, s3, name, value):
    result = kit.run_command("serve", "--data", tmp_path, "--listen", "127.0.0.1:0", *place,
                             env={**s3.env, name: value})
    assert result.returncode and name in result.stderr and "mistyped" not in result.stderr


def test_the_options_go_together(tmp_path, place, s3):
    for half in place[:2], place[2:]:
        assert "go together" in refusal(tmp_path, half, s3.env)


def test_credentials_reach_neither_clients_nor_the_log(start_daemon, place, proxy, bundle):
    token = "session/Token+" * 100
    tokens = []

    def list_nothing(exchange):
        tokens.append(exchange.headers["x-amz-security-token"])
        exchange.answer(200, b"<ListBucketResult/>")

    proxy.spoil("list-type", list_nothing)
    proxy.spoil("^HEAD|^GET .*/tracedepot-repository$", refuse(404, "NoSuchKey"))
    proxy.spoil("^PUT .*/tracedepot-repository$", lambda exchange: exchange.answer(200, b""))
    proxy.spoil("", refuse(400, "ExpiredToken"))
    daemon = start_daemon(*place, env={**proxy.env, "AWS_SESSION_TOKEN": token})
    detail = kit.problem(daemon.api.post("/v1/traces", bundle), 503)["detail"]
    assert set(tokens) == {token} and "AWS_SESSION_TOKEN" in detail
    assert not re.search(f"session/Token|Signature=|{proxy.secret}", detail + daemon.log())


def test_https_trusts_the_ca_bundle(tmp_path, start_daemon, place, s3, bundle):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=store -keyout key -out cert"
                   " -addext subjectAltName=IP:127.0.0.1".split(),
                   cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with contextlib.closing(Proxy(s3.env, tls)) as proxy:
        assert "AWS_CA_BUNDLE" in refusal(tmp_path / "data", place, proxy.env)
        env = {**proxy.env, "AWS_CA_BUNDLE": str(tmp_path / "cert")}
        start_daemon(*place, env=env).api.upload(bundle)
