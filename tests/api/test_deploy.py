"""The files in deploy/, as far as they can be tried without an init, Docker or a CI service."""

import contextlib
import random
import re
import shutil
import socket
import subprocess
import sys

import pytest

import kit
from kit.daemon import environment

DEPLOY = kit.ROOT / "deploy"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is missing")


def run(*command, env=None, **options):
    return subprocess.run(list(map(str, command)), env=environment(env), timeout=120, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


@needs("systemd-analyze")
@pytest.mark.parametrize("collects", [False, True])
def test_systemd_accepts_the_unit(tmp_path, collects):
    unit = tmp_path / "tracedepot.service"
    unit.write_text(replaced((DEPLOY / "systemd" / unit.name).read_text(),
                             {"/usr/bin/tracedepot": kit.BINARY}))
    if collects:
        (tmp_path / "tracedepot.service.d").mkdir()
        shutil.copy(DEPLOY / "systemd/collect.conf", tmp_path / "tracedepot.service.d")
    result = run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (result.returncode, result.stdout) == (0, "")


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    lines = run("systemd-analyze", "syscall-filter", name, check=True).stdout.splitlines()
    return set().union(*(system_calls(line.strip()) for line in lines
                         if line.startswith(" ") and "#" not in line))


def calls_that_the_unit_allows():
    allowed = set()
    for line in (DEPLOY / "systemd/tracedepot.service").read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "SystemCallFilter":
            named = set().union(*map(system_calls, value.lstrip("~").split()))
            allowed = allowed - named if value.startswith("~") else allowed | named
    return allowed


# Usage: CALLS COMMAND... Any other call fails with EPERM, as under the unit.
FILTERED = """
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(0x50001))
for name in sys.argv[1].encode().split():
    library.seccomp_rule_add(rules, 0x7fff0000, library.seccomp_syscall_resolve_name(name), 0)
assert library.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def filter_count(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(status.read().split("Seccomp_filters:")[1].split()[0])


@needs("systemd-analyze")
def test_workers_confine_themselves_under_the_units_filter(start_daemon, bundle):
    # The leak checker needs ptrace.
    daemon = start_daemon(env={"ASAN_OPTIONS": "detect_leaks=0"})
    gaps = daemon.log().count("workers are not kept")
    daemon.stop()
    daemon.start([sys.executable, "-c", FILTERED, " ".join(calls_that_the_unit_allows())])
    assert daemon.log().count("workers are not kept") == 2 * gaps

    trace = daemon.api.upload(bundle)
    assert trace.download().files.keys() and trace.addresses()
    counts = []
    for pid in daemon.workers():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            counts.append(filter_count(pid))
    assert max(counts) == filter_count(daemon.process.pid) + 1


def test_the_settings_name_options_that_exist():
    usage = kit.run_command("serve", "--help").stdout.split()
    for name in "systemd/tracedepot.env", "systemd/collect.conf", "compose/compose.yaml":
        for variable in re.findall(r"TRACEDEPOT_(\w+)[=:]", (DEPLOY / name).read_text()):
            assert "--" + variable.lower().replace("_", "-") in usage, name


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def proxied(start_daemon, tmp_path):
    """A daemon, and a client that reaches it through deploy/nginx."""
    daemon = start_daemon("--max-upload", "100M")
    token = kit.run_command("token", "create", "ci", "--data", daemon.data, "--scope", "read,write")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem",
        "-out", "fullchain.pem", cwd=tmp_path, check=True)
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        site = replaced((DEPLOY / "nginx/tracedepot.conf").read_text(), {
            "listen 443": f"listen 127.0.0.1:{port}", "http://127.0.0.1:8734": daemon.url,
            "/etc/tracedepot": tmp_path, "snippets": DEPLOY / "nginx"})
        folders = "".join(f"{kind}_temp_path spool;"
                          for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (tmp_path / "nginx.conf").write_text("daemon off; master_process off; pid pid; events {}\n"
                                             f"http {{ access_log off; {folders}\n{site} }}")
        command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as nginx:
            try:
                kit.wait_until(lambda: is_listening(port), "nginx to start")
                # From here on, a request fails if nginx tries to keep its body in a file.
                (tmp_path / "spool").rmdir()
                api = kit.Client(f"https://127.0.0.1:{port}")
                api.session.verify = tmp_path / "fullchain.pem"
                api.session.headers["Authorization"] = f"Bearer {token.stdout.strip()}"
                yield api
            finally:
                nginx.kill()


@needs("nginx")
def test_nginx_streams_large_uploads_and_replies(proxied, bundle):
    bundle.files["modules/demo"] += random.Random(1).randbytes(32 << 20)
    archive = bundle.tar()
    chunks = (archive[at:at + 100000] for at in range(0, len(archive), 100000))
    for body in archive, chunks:
        trace = proxied.upload(body, headers={"Origin": proxied.url})
    assert bundle.files["modules/demo"] in trace.download(format="tar").files.values()


@needs("nginx")
def test_nginx_passes_on_the_daemons_refusals(proxied):
    too_large = proxied.post("/v1/traces", bytes(101 << 20))
    assert "--max-upload" in kit.problem(too_large, 413)["detail"]
    kit.problem(proxied.post("/v1/traces", bytes(32 << 20), headers={"Authorization": None}), 401)
