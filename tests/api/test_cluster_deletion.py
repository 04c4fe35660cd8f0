"""In a cluster, deletions that come too late or too soon."""

import concurrent.futures
import contextlib
import queue
import threading

import pytest

import kit
from kit import s3_proxy, services, wait_until
from kit.client import expect
from kit.folder import digest, edit_catalog
from test_cluster import both_services, cluster, frozen  # noqa: F401

pytestmark = pytest.mark.skipif(bool(services.ABSENT), reason=str(services.ABSENT))


@pytest.mark.parametrize("cause", ["frozen daemon", "lost reply"])
def test_a_late_removal_spares_a_new_copy(cluster, bundle, cause):  # noqa: F811
    name = digest(bundle.files["modules/demo"])
    sent, arrives, outcomes = threading.Event(), threading.Event(), queue.Queue()

    def delay(exchange):
        sent.set()
        if cause == "lost reply":
            exchange.answer(504, b"", {"Connection": "close"})
        arrives.wait(60)
        outcomes.put(exchange.forward()[0])
        exchange.close_connection = True

    with (contextlib.closing(s3_proxy.Proxy(cluster.s3.env)) as proxy,
          concurrent.futures.ThreadPoolExecutor() as pool):
        proxy.spoil(f"DELETE .*{name}", delay, times=1)
        remover = cluster.daemon()
        remover.env = proxy.env
        remover.start()
        deletion = pool.submit(remover.api.delete, remover.api.upload(bundle).path)
        assert sent.wait(60)
        with contextlib.ExitStack() as stack:
            stack.callback(arrives.set)
            if cause == "frozen daemon":
                stack.enter_context(frozen(remover.process))
                services.psql(cluster.catalog, "UPDATE tombstones SET until_ms = 0")
            else:
                cluster.await_empty()
            trace = cluster.start().api.upload(bundle)
        assert outcomes.get(timeout=60) == 204
        expect(deletion.result(), 204)
        remover.close()

    cluster.run("fsck")
    uncached = cluster.start()
    download = kit.Trace(uncached.api, uncached.api.json(trace.path)).download()
    assert bundle.files["modules/demo"] in download.files.values()
    expect(uncached.api.delete(trace.path), 204)
    bucket, prefix = cluster.blobs.removeprefix("s3://").split("/")
    wait_until(lambda: name.encode() not in services.s3_request(
        cluster.s3.env, "GET", f"{bucket}?list-type=2&prefix={prefix}"), "every copy to go")


def test_fsck_frees_strays_of_any_generation(cluster, bundle):  # noqa: F811
    cluster.start().api.upload(bundle)
    before, name = set(cluster.keys()), digest(b"stray")
    place = cluster.blobs.removeprefix("s3://")
    for generation in 1, 3, 1000000:
        services.s3_request(cluster.s3.env, "PUT", f"{place}/{name[:2]}/{name}.{generation}",
                            b"stray")
    cluster.run("fsck", "--repair")
    assert set(cluster.keys()) == before


@pytest.mark.local_folder
def test_a_migration_is_followed_by_a_grace(cluster, tmp_path, bundle):  # noqa: F811
    daemon = cluster.start()
    with contextlib.closing(kit.Daemon(tmp_path)) as single:
        single.start()
        trace = single.api.upload(bundle)
        single.stop()
        edit_catalog(single, "UPDATE traces SET expires_at_ms = 1")
        cluster.run("migrate", "--data", single.data)
    probe = daemon.api.upload(bundle)
    services.psql(cluster.catalog, f"UPDATE traces SET expires_at_ms = 2 WHERE id = '{probe.id}'")
    wait_until(lambda: probe.get().status_code == 404, "a later expiry")
    assert daemon.api.get(trace.path).ok
    services.psql(cluster.catalog, "UPDATE counters SET value = 0 WHERE name = 'grace_from_ms'")
    wait_until(lambda: daemon.api.get(trace.path).status_code == 404, "the expiry")
