"""Fixtures for tests that drive the real daemon. TRACEDEPOT_TEST_BINARY picks the build."""

import contextlib
import functools
import http.server
import socket
import threading

import pytest

pytest.register_assert_rewrite("kit")

import kit  # noqa: E402
from kit import cluster, emulated, services  # noqa: E402
from kit.script import Script  # noqa: E402


def pytest_configure(config):
    if cluster.IS_ON and not services.ABSENT and not hasattr(config, "workerinput"):
        running = contextlib.ExitStack()
        running.enter_context(cluster.running())
        config.add_cleanup(running.close)


def pytest_collection_modifyitems(items):
    for item in items if cluster.IS_ON else ():
        if services.ABSENT or item.get_closest_marker("local_folder"):
            item.add_marker(pytest.mark.skip(services.ABSENT or "it is about the local folder"))


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    """One for each pytest process. For fixtures that outlive a test; tests use `daemon`."""
    with contextlib.closing(kit.Daemon(tmp_path_factory.mktemp("daemon"))) as daemon:
        daemon.start()
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    """The shared daemon. It holds other tests' traces and modules, and must be left running."""
    yield shared_daemon
    shared_daemon.check()
    if not shared_daemon.running:
        log = shared_daemon.log()
        shared_daemon.start()
        pytest.fail(f"the daemon died:\n{log[-3000:]}")


@pytest.fixture
def api(daemon):
    """The shared daemon's client."""
    return daemon.api


@pytest.fixture
def start_daemon(tmp_path_factory):
    """start_daemon(*flags, env=None) gives an empty daemon that the test may kill and restart."""
    with contextlib.ExitStack() as daemons:
        def start(*flags, env=None):
            daemon = kit.Daemon(tmp_path_factory.mktemp("daemon"), *flags, env=env)
            daemons.callback(daemon.close)
            daemon.start()
            return daemon
        yield start


@pytest.fixture(scope="module")
def postgres():
    if services.ABSENT:
        pytest.skip(services.ABSENT)
    with contextlib.closing(services.Postgres()) as service:
        yield service


@pytest.fixture(scope="module")
def s3(postgres):
    with contextlib.closing(services.S3()) as service:
        yield service


@pytest.fixture
def bundle():
    """A small per-thread bundle that the test may change."""
    return kit.small_bundle()


@pytest.fixture
def trace(api, bundle):
    """`bundle`, stored in the shared daemon and ready."""
    return api.upload(bundle)


@pytest.fixture(params=["emulator", "translator"])
def backend(request):
    """Each that needs no PT hardware."""
    return request.param


@pytest.fixture
def record(backend):
    """record(*command, flags=()) gives a `Run` under `backend`."""
    return functools.partial(emulated.Run, backend=backend)


@pytest.fixture(scope="session")
def corpus():
    """The folder of real programs' traces, which is not part of the repository."""
    folder = kit.ROOT.parent / "shared/corpus"
    if not folder.is_dir():
        pytest.skip("there is no corpus in ../shared/corpus")
    return folder


@pytest.fixture
def closed_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def scripted():
    """A stand-in for a server that is busy, broken, or not tracedepot at all."""
    with http.server.HTTPServer(("127.0.0.1", 0), Script) as server:
        server.replies, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
