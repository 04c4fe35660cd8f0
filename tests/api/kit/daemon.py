"""The tracedepot binary under test, as a daemon and as a command."""

import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import requests

from . import cluster
from .client import Client

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("TRACEDEPOT_TEST_BINARY", ROOT / "build/tracedepot")).resolve()

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def wait_until(condition, what, seconds=30):
    """Polls `condition`, and returns its first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def environment(extra=None):
    """Ours, without the settings that the person running the tests may have for the product."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith("TRACEDEPOT_") and not name.lower().endswith("_proxy")}
    return {"UBSAN_OPTIONS": "print_stacktrace=1", **kept, **(extra or {})}


def check_sanitizers(output):
    report = SANITIZER_REPORT.search(output)
    assert not report, output[output.rfind("\n", 0, report.start()) + 1:][:6000]


def run_command(*arguments, env=None, **options):
    """Runs `tracedepot ARGUMENTS` to its end. The result holds its output as text."""
    env = {**cluster.settings(*arguments), **(env or {})}
    result = subprocess.run([BINARY, *map(str, arguments)], env=environment(env), timeout=60,
                            capture_output=True, text=True, errors="replace", **options)
    check_sanitizers(result.stderr)
    return result


class Daemon:
    """`tracedepot serve` on loopback. It keeps its port and its data across restarts."""

    def __init__(self, folder, *flags, env=None):
        self.data = folder / "data"
        self.flags = [str(flag) for flag in flags]
        self.env = env
        self.process = None
        if cluster.IS_ON and "--catalog" not in self.flags:
            cluster.adopt(self.data)
        self._log = folder / "daemon.log"
        self._checked = 0
        # Bound but not listening: the daemon can share the port, and no other test is given it.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Client(self.url)

    def start(self, prefix=(), binary=None):
        command = [*prefix, binary or BINARY, "serve", "--data", self.data,
                   "--listen", f"127.0.0.1:{self.port}"]
        env = environment({**cluster.settings(self.data), **(self.env or {})})
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(command + self.flags, env=env,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self._answers, "the daemon to start")

    def _answers(self):
        assert self.running, f"the daemon exited:\n{self.log()}"
        try:
            return self.api.get("/healthz").ok
        except requests.ConnectionError:
            return False

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.api.session.close()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        if self.running:
            self.stop()
        self.start()

    def workers(self):
        """The process ids of the daemon's children."""
        found = []
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            try:
                found += map(int, (task / "children").read_text().split())
            except (FileNotFoundError, ProcessLookupError):
                continue  # the thread has just ended
        return found

    def log(self):
        """All that the daemon and its workers have printed."""
        return self._log.read_text(errors="replace")

    def check(self):
        """Fails if a sanitizer has reported since the last check."""
        log = self.log()
        unread, self._checked = log[self._checked:], len(log)
        check_sanitizers(unread)

    def close(self):
        status = self.stop() if self.running else 0
        self._reservation.close()
        cluster.forget(self.data)
        self.check()
        assert status == 0, f"the daemon ended with status {status}:\n{self.log()[-3000:]}"
