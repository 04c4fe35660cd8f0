"""In a cluster, a request to remove a blob may arrive at any time after it was sent."""

import concurrent.futures
import contextlib
import queue
import threading

import pytest

import kit
from kit import s3_proxy, services, wait_until
from kit.client import expect
from kit.folder import digest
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
