"""Several daemons on one PostgreSQL and one S3, and each of them failing."""

import concurrent.futures
import contextlib
import itertools
import os
import re
import signal
import subprocess
import threading

import pytest
import requests

import kit
from kit import problem, services, wait_until
from kit.client import expect
from kit.daemon import environment
from kit.folder import blob_path, blobs, digest, edit_catalog, traces
from kit.jobs import stall_job

pytestmark = pytest.mark.skipif(bool(services.ABSENT), reason=str(services.ABSENT))


class Cluster:
    def __init__(self, postgres, s3, new_folder, cleanup):
        self.postgres, self.s3 = postgres, s3
        self.catalog, self.blobs = postgres.new_database(), s3.new_prefix()
        self._new_folder, self._cleanup = new_folder, cleanup

    @property
    def flags(self):
        return ["--catalog", self.catalog, "--blobs", self.blobs]

    def daemon(self, *flags):
        daemon = kit.Daemon(self._new_folder("daemon"), *self.flags, "--lease", "2s", *flags,
                            env=self.s3.env)
        self._cleanup.callback(daemon.close)
        return daemon

    def start(self, *flags):
        daemon = self.daemon(*flags)
        daemon.start()
        return daemon

    def run(self, *arguments, status=0):
        """Returns all that the command printed."""
        result = kit.run_command(*arguments, *self.flags, env=self.s3.env)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def number(self, sql):
        return int(services.psql(self.catalog, sql)[0][0])

    def count(self, table):
        return self.number(f"SELECT COUNT(*) FROM {table}")

    def keys(self):
        bucket, prefix = self.blobs.removeprefix("s3://").split("/")
        listing = services.s3_request(self.s3.env, "GET", f"{bucket}?list-type=2&prefix={prefix}")
        return re.findall(r"<Key>([^<]*[0-9a-f]{64}(?:\.\d+)?)</Key>", listing.decode())

    def await_empty(self):
        wait_until(lambda: not (self.count("blobs") or self.count("leases") or self.keys()),
                   "the blobs to go")
        assert not self.number("SELECT value FROM counters WHERE name = 'stored_bytes'")


@pytest.fixture(scope="module")
def both_services():
    with contextlib.closing(services.Postgres()) as postgres, \
            contextlib.closing(services.S3()) as s3:
        yield postgres, s3


@pytest.fixture
def cluster(both_services, tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        yield Cluster(*both_services, tmp_path_factory.mktemp, cleanup)


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def repeating(*tasks):
    """Runs each task over and over, in a thread of its own."""
    done = threading.Event()

    def repeat(task):
        while not done.is_set():
            task()
    with concurrent.futures.ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(repeat, task) for task in tasks]
        try:
            yield
        finally:
            done.set()
            for future in futures:
                future.result()


def seen_by(daemon, trace):
    return kit.Trace(daemon.api, trace.record)


def check_whole(daemon, trace, bundle):
    trace = seen_by(daemon, trace).refresh()
    assert (trace["state"], trace["failure"]) == ("ready", None)
    assert trace.addresses() == bundle.thread.addresses


def test_daemons_that_start_together_serve_one_repository(cluster, bundle):
    daemons = first, second = cluster.daemon(), cluster.daemon()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(kit.Daemon.start, daemons))
        ids = set(pool.map(
            lambda daemon: daemon.api.upload(bundle, headers={"Idempotency-Key": "k"}).id, daemons))
    [trace] = traces(first.api)
    assert ids == {trace.id} and cluster.count("repository") == 1
    check_whole(second, trace, bundle)

    expect(first.api.delete(trace.path), 204)
    problem(seen_by(second, trace).get("/threads/main/instructions"), 404)
    first.api.upload(bundle, wait=False)
    services.psql(cluster.catalog, "UPDATE traces SET expires_at_ms = 1")
    cluster.await_empty()

    kit.run_command("token", "create", "--catalog", cluster.catalog, "--name", "ci",
                    "--scope", "read")
    for daemon in daemons:
        problem(daemon.api.get("/v1/traces"), 401)


def test_an_explanation_waits_for_a_baseline_that_is_still_indexing(cluster):
    def upload(status, wait):
        run = kit.small_bundle()
        run.description["tracedepot"] = {"recording": {"command": ["./t"], "exitStatus": status}}
        return front.api.upload(run, wait=wait)

    front, indexer = cluster.start("--role", "api"), cluster.start("--role", "indexer")
    failing = upload(1, True)
    indexer.stop()
    passing = upload(0, False)
    assert failing.json("/explanation")["baselines"] == []
    problem(passing.get("/explanation"), 409)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(failing.json, "/explanation", wait=True)
        indexer.start()
        assert waiting.result()["baselines"] == [passing.id]


def test_roles_divide_the_work(cluster, bundle):
    front = cluster.start("--role", "api", "--allow-collect")
    trace = front.api.upload(bundle, wait=False)
    assert "ask the one at" in problem(front.api.get("/v1/collections/0123"), 404)["detail"]
    assert trace.json()["state"] == "indexing"

    indexer = cluster.start("--role", "indexer")
    check_whole(front, trace, bundle)
    front.api.upload(kit.small_bundle(300))
    assert "trace indexed" not in front.log()
    for path in "/healthz", "/readyz", "/metrics":
        expect(indexer.api.get(path), 200)
    for reply in indexer.api.get(trace.path), indexer.api.post("/v1/traces"), indexer.api.get("/"):
        assert "--role indexer" in problem(reply, 404)["detail"]


@pytest.mark.parametrize("flags, cause", [
    (["--role", "indexer"], "needs --catalog"), (["--role", "both"], "all, api or indexer"),
    (["--lease", "10ms"], "between 1s and 1h")])
def test_wrong_options_are_refused(tmp_path, flags, cause):
    result = kit.run_command("serve", "--data", tmp_path / "data", "-l", "127.0.0.1:0", *flags)
    assert result.returncode == 2 and cause in result.stderr and not any(tmp_path.iterdir())


def test_a_job_is_taken_over_only_when_its_daemon_dies(cluster, bundle):
    first = cluster.start()
    trace, worker = stall_job(first, bundle)
    claim = services.psql(cluster.catalog, "SELECT holder, tries FROM jobs")
    second = cluster.start()
    until = cluster.number("SELECT MAX(until_ms) FROM leases")
    wait_until(lambda: cluster.number("SELECT MAX(until_ms) FROM leases") > until + 2500,
               "the lease to outlive its first term")
    assert services.psql(cluster.catalog, "SELECT holder, tries FROM jobs") == claim

    first.kill()
    with contextlib.suppress(ProcessLookupError):
        os.kill(worker, signal.SIGCONT)
    check_whole(second, trace, bundle)


def test_a_daemon_that_lost_its_lease_publishes_nothing(cluster, bundle):
    first = cluster.start()
    trace, worker = stall_job(first, bundle)
    with frozen(first.process):
        os.kill(worker, signal.SIGCONT)
        check_whole(cluster.start(), trace, bundle)
    wait_until(lambda: not any((first.data / "spool").iterdir()), "the old try to end")
    check_whole(first, trace, bundle)
    assert not re.search(f'"(trace indexed|indexing failed)" id={trace.id}', first.log())
    cluster.run("fsck")


def test_a_delete_stops_the_job_on_another_daemon(cluster, bundle):
    first, second = cluster.start(), cluster.start("--role", "api")
    _, worker = stall_job(first, bundle)
    for trace in traces(second.api):
        expect(second.api.delete(trace.path), 204)
    wait_until(lambda: worker not in first.workers(), "the job's worker to end")
    cluster.await_empty()
    assert "indexing failed" not in first.log()


@pytest.mark.parametrize("dies", [True, False], ids=["killed", "frozen"])
def test_an_upload_whose_daemon_stops_leaves_nothing(cluster, bundle, dies):
    first, second = cluster.start(), cluster.start()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with contextlib.ExitStack() as thaw:
            with frozen(cluster.s3.process):
                upload = pool.submit(first.api.post, "/v1/traces", bundle)
                wait_until(lambda: cluster.count("holds"), "the upload's hold")
                if dies:
                    first.kill()
                else:
                    thaw.enter_context(frozen(first.process))
            wait_until(lambda: not cluster.count("blobs"), "the hold to run out")
        if dies:
            assert isinstance(upload.exception(), requests.ConnectionError)
        else:
            assert "--lease" in problem(upload.result(), 503)["detail"]
    assert not traces(second.api)
    cluster.await_empty()


def test_an_upload_waits_for_the_removal_of_the_same_bytes(cluster, bundle):
    daemon = cluster.start()
    name = digest(next(data for path, data in bundle.files.items() if path != "trace.json"))
    services.psql(cluster.catalog, f"INSERT INTO tombstones VALUES ('{name}', 'other', 1e15)")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        upload = pool.submit(daemon.api.upload, bundle)
        assert not concurrent.futures.wait([upload], 1).done and not cluster.keys()
        services.psql(cluster.catalog, "UPDATE tombstones SET until_ms = 0")
        check_whole(daemon, upload.result(), bundle)


def test_deletes_race_uploads_of_the_same_bytes(cluster):
    bundle, rounds = kit.small_bundle(200), []
    body = bundle.tar()

    def churn(daemon):
        trace = daemon.api.upload(body, wait=False)
        # This reads the bucket, where a daemon might answer from its cache.
        assert {key[-64:] for key in cluster.keys()} >= set(map(digest, uploaded))
        expect(daemon.api.delete(trace.path), 204)
        rounds.append(trace)
    uploaded = [data for path, data in bundle.files.items() if path != "trace.json"]
    first, second = cluster.start(), cluster.start()
    with repeating(lambda: churn(first), lambda: churn(second), lambda: cluster.run("fsck")):
        wait_until(lambda: len(rounds) >= 20, "the rounds", 90)
    cluster.run("fsck")
    cluster.await_empty()


@pytest.mark.parametrize("name", ["postgres", "s3"])
def test_a_service_restarts_under_load(cluster, name):
    service, daemons = getattr(cluster, name), [cluster.start(), cluster.start()]
    bundles = [kit.small_bundle(200 + i) for i in range(8)]
    stored, refused, turns = [], [], itertools.count()

    def upload(client):
        bundle = bundles[next(turns) % len(bundles)]
        reply = client.post("/v1/traces", bundle)
        if reply.ok:
            stored.append((kit.Trace(client, reply.json()), bundle))
        else:
            refused.append(problem(reply, 503))
        threading.Event().wait(0.1)
    one, other = (kit.Client(daemon.url) for daemon in daemons)
    with repeating(lambda: upload(one), lambda: upload(other)):
        wait_until(lambda: len(stored) >= 4, "uploads")
        service.stop()
        try:
            wait_until(lambda: len(refused) >= 2, "refusals")
            wait_until(lambda: daemons[0].api.get("/readyz").status_code == 503, "unreadiness")
            expect(daemons[0].api.get("/healthz"), 200)
        finally:
            service.start()
        before = len(stored)
        wait_until(lambda: len(stored) >= before + 4, "uploads again")
    for daemon in daemons:
        wait_until(lambda: daemon.api.get("/readyz").ok, "readiness")
    for trace, bundle in stored:
        check_whole(daemons[1], trace, bundle)
    cluster.run("fsck")


def test_an_outage_of_the_blobs_costs_no_try(cluster, bundle):
    front = cluster.start("--role", "api")
    trace = front.api.upload(bundle, wait=False)
    services.psql(cluster.catalog, "UPDATE jobs SET available_at_ms = 1e15")
    indexer = cluster.start("--role", "indexer")
    cluster.s3.stop()
    try:
        services.psql(cluster.catalog, "UPDATE jobs SET available_at_ms = 0")
        wait_until(lambda: "indexing failed" in indexer.log(), "the job to meet the outage")
        assert "tries=0 state=indexing" in indexer.log()
    finally:
        cluster.s3.start()
    services.psql(cluster.catalog, "UPDATE jobs SET available_at_ms = 0")
    check_whole(front, trace, bundle)


def test_fsck_repairs_a_damaged_index(cluster, bundle):
    daemon = cluster.start()
    trace = daemon.api.upload(bundle)
    [[index]] = services.psql(cluster.catalog, "SELECT index_file FROM traces")
    [key] = [key for key in cluster.keys() if key.endswith(index)]
    services.s3_request(cluster.s3.env, "PUT", f"{cluster.s3.BUCKET}/{key}", b"damaged")
    assert trace.id in cluster.run("fsck", status=1)
    assert "repaired: 1" in cluster.run("fsck", "--repair")
    check_whole(cluster.start(), trace, bundle)
    cluster.run("fsck")


@pytest.fixture
def single(tmp_path):
    with contextlib.closing(kit.Daemon(tmp_path)) as daemon:
        daemon.start()
        yield daemon


def test_a_migration_that_is_killed_carries_on(cluster, single, bundle):
    for i in range(25):
        single.api.upload(kit.small_bundle(200 + i), wait=False, name=f"é{i}", tag=f"n:{i % 3}",
                          pinned=i == 2)
    expect(single.api.post("/v1/modules", kit.library().data), 201)
    pending = single.api.upload(bundle)
    wait_until(lambda: not any(trace["indexing"] for trace in traces(single.api)), "indexing")
    views = ["/v1/traces", "/v1/traces?tag=n:1", "/v1/traces?function=main", "/v1/modules",
             f"{pending.path}/threads", f"{pending.path}/modules"]
    before = [single.api.json(view) for view in views]
    single.stop()
    edit_catalog(single, "INSERT INTO jobs (trace, priority, holder)"
                         " SELECT MAX(trace), 1, 'dead' FROM traces")
    secret = kit.run_command("token", "create", "--data", single.data, "--name", "ci",
                             "--scope", "admin").stdout.strip()

    # It cannot get past the last blob while that is a pipe.
    daemon, last = cluster.start(), blob_path(single, max(blobs(single)))
    last.rename(single.data / "aside")
    os.mkfifo(last)
    command = [kit.BINARY, "migrate", "--data", single.data, *cluster.flags]
    with subprocess.Popen(command, env=environment(cluster.s3.env)) as migration:
        try:
            wait_until(lambda: cluster.count("holds"), "the first blobs")
        finally:
            migration.kill()
    (single.data / "aside").rename(last)
    assert not traces(daemon.api)
    assert "migrate" in problem(daemon.api.post("/v1/traces", bundle), 503)["detail"]
    assert "migrate" in cluster.run("fsck", "--repair", status=1)

    left = len(blobs(single)) - cluster.count("holds")
    assert f"traces: 26, blobs: {len(blobs(single))}, new: {left} " in \
        cluster.run("migrate", "--data", single.data)
    assert not any("." in key.split("/")[-1] for key in cluster.keys())
    problem(daemon.api.get("/v1/traces"), 401)
    daemon.api.session.headers["Authorization"] = f"Bearer {secret}"
    check_whole(daemon, pending, bundle)
    assert daemon.log().count("trace indexed") == 1
    assert [daemon.api.json(view) for view in views] == before
    assert daemon.api.upload(bundle).id == traces(daemon.api)[0].id
    assert "already" in cluster.run("migrate", "--data", single.data)
    assert "stray" not in cluster.run("fsck")


def test_a_migration_neither_mixes_nor_leaves_behind(cluster, single, bundle):
    def refusal():
        return cluster.run("migrate", "--data", single.data, status=1)
    single.api.upload(bundle)
    assert "stop it first" in refusal()
    single.stop()

    daemon = cluster.start()
    own = daemon.api.upload(bundle)
    assert "cannot be merged" in refusal()
    catalog, cluster.catalog = cluster.catalog, cluster.postgres.new_database()
    assert "belongs to the repository" in refusal()
    cluster.catalog = catalog
    expect(daemon.api.delete(own.path), 204)
    cluster.await_empty()

    damaged = blob_path(single, min(blobs(single)))
    damaged.rename(single.data / "aside")
    assert "fsck" in refusal() and not traces(daemon.api)
    (single.data / "aside").rename(damaged)
    cluster.run("migrate", "--data", single.data)
    check_whole(daemon, traces(daemon.api)[0], bundle)

    single.start()
    single.api.upload(bundle)
    single.stop()
    assert "taken uploads since" in refusal()


def test_a_daemon_whose_clock_is_ahead_deletes_nothing_early(cluster, tmp_path):
    library = tmp_path / "fast_clock.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library,
                    kit.ROOT / "tests/api/kit/fast_clock.c"], check=True)
    api = cluster.start().api
    kept, old = (api.upload(kit.small_bundle(count)) for count in (300, 400))
    services.psql(cluster.catalog, f"UPDATE traces SET created_at_ms = 1 WHERE id = '{old.id}'")
    ahead = cluster.daemon("--retain-for", "1d", "--retain-grace", "100ms")
    ahead.env = ahead.env | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    ahead.start()
    wait_until(lambda: "trace deleted" in ahead.log(), "the old trace to go")
    ahead.stop()
    assert [trace["id"] for trace in api.json("/v1/traces")["traces"]] == [kept.id]
