"""Keeps a data folder, with the answers that it gave, for test_released.py. Run it for a release:

    cd tests/api && TRACEDEPOT_TEST_BINARY=FILE python3 -m released.make released/NAME.tar.xz

With TRACEDEPOT_TEST_CLUSTER=1, it keeps a cluster's catalog and blobs, for test_postgres.py.
With `misread` after the file's name, it keeps traces that 45ccaa7 misread, for test_upgrade.py.
"""

import contextlib
import hashlib
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import kit
from kit import cluster, services
from kit.client import expect
from kit.ftrace import small_tracefs
from kit.vmcore import ToyKernel

PT_ROUTES = ["", "/threads", "/modules", "/threads/main/instructions?count=200",
             "/threads/main/stack", "/threads/main/calls", "/threads/main/lines", "/profile"]


def add_runs(api: kit.Client) -> None:
    stopped = [{"code": "interrupted", "detail": "by SIGTERM"}]
    for commit, facts, warnings in ((1, {"signal": "SIGSEGV"}, []), (2, {"signal": "SIGSEGV"}, []),
                                    (3, {"timedOut": True, "exitStatus": 0}, []),
                                    (3, {"exitStatus": 0}, stopped), (2, {"exitStatus": 0}, [])):
        bundle = kit.small_bundle(200)
        bundle.description["tracedepot"] = {"recording": {"command": ["./t"], **facts},
                                            "warnings": warnings}
        passes = facts == {"exitStatus": 0} and not warnings
        api.upload(bundle, name="t", tag=[f"commit:{commit}", *["passes:yes"] * passes])


def fill(api: kit.Client) -> tuple[list[str], list[str]]:
    """Gives the paths to ask for: those that answer with JSON, and those that give a file."""
    pt = [api.upload(kit.small_bundle(600), name="green", tag=["job:7", "branch:main"]),
          api.upload(kit.small_bundle(900, mark="other"), name="red", tag="job:8", pinned=True),
          api.upload(kit.small_bundle(300), expiresAt="2200-01-01T00:00:00Z")]
    add_runs(api)
    kernel = api.upload(small_tracefs().tar(), name="ticks", tag="job:7")
    expect(api.delete(api.upload(kit.small_bundle(100)).path), 204)
    module = expect(api.post("/v1/modules", kit.library().data), 201).json()["buildId"]
    return (["/v1/traces", "/v1/traces?tag=job:7", "/v1/traces?function=parse", "/v1/access",
             *(trace.path + route for trace in pt for route in PT_ROUTES),
             *(kernel.path + route for route in ("", "/events", "/kernel"))],
            [f"/buildid/{module}/executable",
             *(trace.path + route for trace in pt for route in ("/threads/main/raw", "/coverage"))])


def fill_misread(api: kit.Client) -> tuple[list[str], list[str]]:
    import test_decode_cpus as cpus
    import test_decode_hardware as hardware

    with tempfile.TemporaryDirectory() as folder:
        dump = ToyKernel(Path(folder)).vmcore()
    first, second, _ = cpus.three_threads()
    swapped = cpus.swapped((first, 700), (second, 900))
    traces = {"eretu": hardware.upload(api, hardware.CASES["eretu"][0]),
              "swapped": api.upload(swapped.bundle(first, second)), "dump": api.upload(dump)}
    machine = kit.Machine()
    machine.run(third := kit.Thread(kit.demo()), 0, 100)
    traces["per-cpu"] = api.upload(machine.bundle(third))
    traces["plain"] = api.upload(kit.small_bundle(300))
    for name, trace in traces.items():
        expect(api.patch(trace.path, json={"name": name}), 200)
    return ["/v1/traces"], []


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def dump_cluster(data: Path) -> None:
    env = cluster.settings(data)
    sql = subprocess.check_output([services.PSQL.with_name("pg_dump"), "--no-owner",
                                   env["TRACEDEPOT_CATALOG"]], text=True)
    # Older versions of psql do not know these.
    (data.parent / "catalog.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", sql))
    (data.parent / "blobs").mkdir()
    prefix = env["TRACEDEPOT_BLOBS"].removeprefix("s3://")
    for name in cluster.blob_sizes(data):
        (data.parent / "blobs" / name).write_bytes(
            services.s3_request(env, "GET", f"{prefix}/{name[:2]}/{name}"))


def make(folder: Path, target: str) -> None:
    with contextlib.closing(kit.Daemon(folder)) as daemon:
        daemon.start()
        tokens = {name: kit.run_command("token", "create", name, "--scope", "read,write", "--data",
                                        daemon.data, check=True).stdout.strip()
                  for name in ("active", "revoked")}
        kit.run_command("token", "revoke", "revoked", "--data", daemon.data, check=True)
        api = daemon.api
        api.session.headers["Authorization"] = f"Bearer {tokens['active']}"
        questions, files = (fill_misread if "misread" in sys.argv[2:] else fill)(api)
        (folder / "answers.json").write_text(json.dumps({
            # Without their prefix, which scanners would take for a leak.
            "tokens": {name: secret.removeprefix("td_") for name, secret in tokens.items()},
            "replies": {path: api.json(path) for path in questions},
            "files": {path: hashlib.sha256(expect(api.get(path), 200).content).hexdigest()
                      for path in files}}))
        if cluster.IS_ON:
            dump_cluster(daemon.data)
    with tarfile.open(target, "w:xz") as archive:
        for name in *(["catalog.sql", "blobs"] if cluster.IS_ON else ["data"]), "answers.json":
            archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with (tempfile.TemporaryDirectory() as temporary,
          cluster.running() if cluster.IS_ON else contextlib.nullcontext()):
        make(Path(temporary), sys.argv[1])
