"""The catalog in PostgreSQL: outages, lost replies, frozen writers and the URL's password."""

import concurrent.futures
import contextlib
import os
import re
import select
import signal
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

import kit
from kit import problem, released, services, wait_until
from kit.client import expect
from kit.daemon import environment
from kit.folder import traces
from test_released import check_answers


class Cluster:
    def __init__(self, postgres, s3, start_daemon):
        self.url, self._start = postgres.new_database(), start_daemon
        self.env = {**s3.env, "TRACEDEPOT_BLOBS": s3.new_prefix()}

    def start(self, url=None):
        return self._start("--catalog", url or self.url, env=self.env)

    def run(self, *words, url=None):
        return kit.run_command(*words, env={**self.env, "TRACEDEPOT_CATALOG": url or self.url})


@pytest.fixture
def cluster(postgres, s3, start_daemon):
    return Cluster(postgres, s3, start_daemon)


class Relay(socketserver.BaseRequestHandler):
    """Between a daemon and PostgreSQL. Acts on the COMMIT after `server.trigger`."""

    def handle(self):
        is_armed = False
        with (socket.create_connection(self.server.target) as database,
              contextlib.suppress(ConnectionError)):
            for end in database, self.request:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([self.request, database], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is database:
                    self.request.sendall(data)
                    continue
                is_armed |= bool(self.server.trigger) and self.server.trigger in data
                if is_armed and b"COMMIT\0" in data:
                    self.server.trigger = None
                    return self.server.act(self.request, database, data)
                database.sendall(data)


@pytest.fixture
def relay(postgres, cluster):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        server.target, server.trigger = ("127.0.0.1", postgres.port), None
        server.url = cluster.url.replace(f":{postgres.port}/", f":{server.server_address[1]}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_catalogs_unit_tests_pass(postgres):
    program = kit.BINARY.parent / "tests/catalog_test"
    if not program.exists():
        pytest.skip("the unit tests are not built")
    env = environment({"TRACEDEPOT_TEST_SCRATCH_DATABASE": postgres.new_database()})
    result = subprocess.run([program], env=env, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def test_daemons_that_start_together_migrate_once(cluster):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cluster.run("token", "list"), range(4)))
    assert [result.returncode for result in results] == [0] * 4, results
    assert services.psql(cluster.url, "SELECT COUNT(*) = MAX(version) FROM migrations") == [["t"]]


def test_a_restart_of_the_database_fails_no_later_request(cluster, postgres, bundle):
    daemon = cluster.start()
    trace = daemon.api.upload(bundle)
    for request in trace.json, lambda: daemon.api.upload(bundle):
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: traces(kit.Client(daemon.url)), range(32)))
        postgres.restart()
        request()
    assert trace.addresses() == bundle.thread.addresses


def test_an_outage_gives_503_and_loses_nothing_that_was_acknowledged(cluster, postgres, bundle):
    daemon = cluster.start()
    stored, done = [], threading.Event()

    def upload():
        api = kit.Client(daemon.url)
        while not done.wait(0.02):
            reply = api.post("/v1/traces", bundle)
            if reply.status_code != 503:
                stored.append(kit.Trace(daemon.api, expect(reply, 201).json()))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        uploading = [pool.submit(upload) for _ in range(2)]
        try:
            wait_until(lambda: len(stored) > 2, "uploads")
            postgres.stop()
            try:
                replies = [daemon.api.get(path) for path in ("/v1/traces", "/readyz", "/healthz")]
            finally:
                postgres.start()
            count = len(stored)
            wait_until(lambda: len(stored) > count + 2, "uploads to resume")
        finally:
            done.set()
        for each in uploading:
            each.result()
    assert [reply.status_code for reply in replies] == [503, 503, 200]
    assert replies[0].headers["Retry-After"] and "PostgreSQL" in problem(replies[0], 503)["detail"]
    expect(daemon.api.get("/readyz"), 200)
    for trace in stored:
        wait_until(lambda: trace.refresh()["state"] == "ready", "the index", 60)
        assert trace.addresses() == bundle.thread.addresses
    assert postgres.password not in daemon.log() + "".join(reply.text for reply in replies)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_without_a_reply_costs_no_stored_trace_its_blobs(cluster, relay, bundle, arrives):
    def cut(client, database, commit):
        client.shutdown(socket.SHUT_RDWR)
        # The daemon begins to clean up before the server has decided.
        wait_until(lambda: services.psql(cluster.url, "SELECT 1 FROM pg_locks WHERE NOT granted"),
                   "the next writer")
        if arrives:
            database.sendall(commit)
            while (reply := database.recv(65536)) and b"COMMIT" not in reply:
                continue

    daemon = cluster.start(relay.url)
    relay.trigger, relay.act = b"doubtful", cut
    key = {"Idempotency-Key": "doubtful"}
    problem(daemon.api.post("/v1/traces", bundle, headers=key), 503)
    wait_until(lambda: not services.psql(cluster.url, "SELECT 1 FROM holds UNION "
                                         "SELECT 1 FROM garbage"), "the cleaning up")
    assert len(traces(daemon.api)) == arrives
    checked = cluster.run("fsck")
    assert checked.returncode == 0 and f"traces: {arrives:d}," in checked.stdout
    assert daemon.api.upload(bundle, headers=key).addresses() == bundle.thread.addresses
    assert len(traces(daemon.api)) == 1


def test_a_frozen_writer_loses_its_turn(cluster, relay, bundle):
    frozen, other = cluster.start(relay.url), cluster.start()
    trace = other.api.upload(bundle, name="before")
    is_frozen, may_thaw = threading.Event(), threading.Event()
    relay.trigger, relay.act = b"never", lambda *_: (is_frozen.set(), may_thaw.wait(60))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        patch = pool.submit(frozen.api.patch, trace.path, json={"name": "never"})
        try:
            assert is_frozen.wait(30)
            assert trace.json()["name"] == "before"
            expect(other.api.patch(trace.path, json={"pinned": True}), 200)
            assert not patch.done()
        finally:
            may_thaw.set()
        problem(patch.result(), 503)
    assert frozen.api.json(trace.path).items() >= {"name": "before", "pinned": True}.items()


def test_health_does_not_wait_for_a_frozen_database(cluster):
    daemon = cluster.start()
    pids = sessions(cluster.url)
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert daemon.api.session.get(f"{daemon.url}/healthz", timeout=10).ok
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def sessions(url):
    return [int(pid) for pid, in services.psql(
        url, "SELECT pid FROM pg_stat_activity WHERE application_name ~ '^tracedepot' "
        "AND datname = current_database()")]


@contextlib.contextmanager
def crowd(url, daemons, connections):
    """Has more requests wait for a table than the daemons have connections."""
    def ask(daemon):
        return kit.Client(daemon.url).get("/v1/traces")

    def waiting():
        return len(services.psql(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))

    with (concurrent.futures.ThreadPoolExecutor(32) as pool,
          subprocess.Popen([services.PSQL, "-Xq", url], text=True, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE) as locker):
        print("BEGIN; LOCK tags;\n\\echo locked", file=locker.stdin, flush=True)
        locker.stdout.readline()
        replies = pool.map(ask, daemons * 16)
        wait_until(lambda: waiting() >= connections, "the requests to wait")
        yield
    assert {reply.status_code for reply in replies} == {200}


def test_connections_are_kept_alive_and_closed_when_idle_or_suspect(cluster, postgres, bundle):
    daemon = cluster.start()
    daemon.api.upload(bundle)

    def kept_alive():
        # In hundredths of a second. The system's default is two hours. A socket shows another
        # timer until what it sent is acknowledged.
        timers = re.findall(rf"0100007F:{postgres.port:04X} 01 \S+ 02:(\w+)",
                            Path("/proc/net/tcp").read_text())
        return sum(int(timer, 16) <= 1500 for timer in timers)

    with crowd(cluster.url, [daemon], 5):
        wait_until(lambda: kept_alive() >= 5, "the keepalive timers")
    # After a crowd, the daemon and the server may not agree on which one was used last.
    daemon.api.json("/v1/traces")
    before = set(sessions(cluster.url))
    services.psql(cluster.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE "
                  f"pid IN ({str(before)[1:-1]}) ORDER BY state_change DESC LIMIT 1")
    wait_until(lambda: len(before & set(sessions(cluster.url))) <= 1, "the others to go", 4)
    with crowd(cluster.url, [daemon], 5):
        pass
    wait_until(lambda: len(sessions(cluster.url)) <= 2, "idle connections to close")


@pytest.mark.parametrize("settings", [[], ["pool_mode = transaction"]],
                         ids=["session", "transaction"])
def test_a_cluster_works_behind_pgbouncer(cluster, postgres, start_daemon, bundle, settings):
    if not services.PGBOUNCER:
        pytest.skip("PgBouncer is missing: run deploy/install-deps cluster")
    alone = start_daemon()
    record = alone.api.upload(bundle).record
    alone.stop()
    with contextlib.closing(services.PgBouncer(postgres, *settings)) as pooler:
        url = cluster.url.replace(postgres.url, pooler.url)

        def succeed(*words):
            result = cluster.run(*words, url=url)
            assert result.returncode == 0, result.stderr

        daemons = [cluster.start(url), cluster.start(url)]
        succeed("migrate", "--data", alone.data)
        with crowd(cluster.url, daemons, 10):
            succeed("token", "list")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            checking = pool.submit(succeed, "fsck")
            list(pool.map(lambda n: kit.Client(daemons[n % 2].url).upload(bundle), range(6)))
            checking.result()
        pooler.restart()
        for daemon in daemons:
            wait_until(lambda: daemon.api.get("/readyz").ok, "readiness")
            assert len(traces(daemon.api)) == 7
            assert kit.Trace(daemon.api, record).addresses() == bundle.thread.addresses
            daemon.stop()
        # The pooler's next client finds nothing of ours.
        assert services.psql(url, "SELECT current_setting('statement_timeout'), COUNT(*) "
                             "FROM pg_prepared_statements") == [["0", "0"]]


@pytest.mark.parametrize("spoil, mend, cause", [
    ("ALTER SYSTEM SET default_transaction_read_only = on",
     "ALTER SYSTEM RESET default_transaction_read_only", "read-only"),
    ("ALTER TABLE counters ADD CONSTRAINT frozen CHECK (false) NOT VALID",
     "ALTER TABLE counters DROP CONSTRAINT frozen", "frozen")], ids=["read-only", "refusing"])
def test_a_catalog_that_takes_no_writes_is_not_ready(cluster, spoil, mend, cause):
    def apply(sql):
        for statement in sql, "SELECT pg_reload_conf()":
            services.psql(cluster.url, statement)

    api = cluster.start().api
    apply(spoil)
    try:
        wait_until(lambda: not api.get("/readyz").ok, "unreadiness")
        assert cause in problem(api.get("/readyz"), 503)["detail"]
    finally:
        apply(mend)
    wait_until(lambda: api.get("/readyz").ok, "readiness")


@pytest.fixture
def old_answers(cluster, s3, tmp_path):
    """Fills the cluster with what the release stored in one."""
    answers = released.unpack(tmp_path, "cluster/45ccaa7")
    subprocess.run([services.PSQL, "-Xq", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "catalog.sql",
                    cluster.url], check=True, stdout=subprocess.DEVNULL)
    prefix = cluster.env["TRACEDEPOT_BLOBS"].removeprefix("s3://")
    for blob in (tmp_path / "blobs").iterdir():
        services.s3_request(s3.env, "PUT", f"{prefix}/{blob.name[:2]}/{blob.name}",
                            blob.read_bytes())
    return answers


def test_the_releases_catalog_is_migrated_once_its_daemons_are_gone(cluster, old_answers):
    with subprocess.Popen([services.PSQL, "-Xq", f"{cluster.url}?application_name=tracedepot"],
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as old:
        print("SELECT 1;", file=old.stdin, flush=True)
        old.stdout.readline()
        assert "stop all of its daemons" in cluster.run("token", "list").stderr
    assert services.psql(cluster.url, "SELECT MAX(version) FROM migrations") == [["1"]]
    wait_until(lambda: not sessions(cluster.url), "its session to end")
    check_answers(cluster.start(), old_answers)
    checked = cluster.run("fsck")
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_tokens_hold_on_every_daemon(cluster):
    daemons = cluster.start(), cluster.start()
    secret = cluster.run("token", "create", "ci", "--scope", "read").stdout.strip()
    headers = {"Authorization": f"Bearer {secret}"}
    for daemon in daemons:
        problem(daemon.api.get("/v1/traces"), 401)
        expect(daemon.api.get("/v1/traces", headers=headers), 200)
    assert cluster.run("token", "revoke", "ci").returncode == 0
    problem(daemons[1].api.get("/v1/traces", headers=headers), 401)


def test_the_password_reaches_no_worker_and_no_message(cluster, postgres, bundle):
    daemon = cluster.start()
    daemon.api.upload(bundle).page()
    seen = [Path(f"/proc/{pid}/{name}") for pid in daemon.workers()
            for name in ("cmdline", "environ")]
    assert seen
    for path in seen:
        with contextlib.suppress(OSError):  # it has ended, or only root may look
            assert postgres.password.encode() not in path.read_bytes()
    for password in "s3cret", "s3cret%zz", "s3cret/s3cret", "s3cret s3cret", "[s3cret", "@s3cret":
        result = cluster.run("token", "list", url=cluster.url.replace(postgres.password, password))
        assert result.returncode and "s3cret" not in result.stdout + result.stderr


def test_a_folder_serves_a_cluster_or_itself(cluster, start_daemon):
    member, alone = cluster.start(), start_daemon()
    member.stop()
    alone.stop()
    for words in ["serve", "--listen", "127.0.0.1:0"], ["token", "list"], ["backup", alone.data]:
        result = kit.run_command(*words, "--data", member.data)
        assert result.returncode and "give --catalog" in result.stderr
    result = cluster.run("serve", "--listen", "127.0.0.1:0", "--data", alone.data)
    assert result.returncode and "tracedepot migrate" in result.stderr
    assert "pg_dump" in cluster.run("backup", alone.data).stderr
