"""A cluster's services, on loopback: PostgreSQL, and SeaweedFS for S3.

    with contextlib.closing(Postgres()) as postgres, contextlib.closing(S3()) as s3:
        Daemon(folder, "--catalog", postgres.new_database(), "--blobs", s3.new_prefix(), env=s3.env)

Each starts at once, and keeps its port and its data across stop() and start().
"""

import contextlib
import glob
import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

INITDB = shutil.which("initdb", path=os.pathsep.join(
    [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]))
PSQL = INITDB and Path(INITDB).resolve().with_name("psql")
WEED = shutil.which("weed", path=f"{ROOT}/build/seaweedfs/bin{os.pathsep}{os.environ['PATH']}")
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
# Why tests that need the services are skipped, or None.
ABSENT = (None if INITDB and WEED else
          f"{'SeaweedFS' if INITDB else 'PostgreSQL'} is missing: run deploy/install-deps cluster")


class Service:
    def __init__(self):
        # Not pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="tracedepot-service-"))
        self.process = None
        self._reservations = []

    def _reserve_port(self):
        """Bound but not listening: the service can share the port, and nobody else is given it."""
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self._reservations.append(reservation)
        return reservation.getsockname()[1]

    def _leave_root(self):
        """Gives Popen's options for a program that refuses to run as root."""
        if os.geteuid():
            return {}
        nobody = pwd.getpwnam("nobody")
        os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _launch(self, command, is_ready, **options):
        log = self.folder / "log"
        with log.open("ab") as out:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out,
                                            stderr=out, cwd=self.folder, **options)
        deadline = time.monotonic() + 90
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                tail = log.read_text(errors="replace")[-3000:]
                self.close()
                raise AssertionError(f"{command[0]} did not start:\n{tail}")
            time.sleep(0.05)

    def stop(self):
        """As in a crash."""
        self.process.send_signal(self.CRASH)
        self.process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        for reservation in self._reservations:
            reservation.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def psql(url, sql):
    """Returns the rows, as lists of text."""
    result = subprocess.run([PSQL, "-XAtq", "-c", sql, url],
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return [line.split("|") for line in result.stdout.splitlines()]


def new_database(server_url):
    """Gives the URL of an empty one."""
    name = f"test_{secrets.token_hex(6)}"
    psql(f"{server_url}/postgres", f"CREATE DATABASE {name}")
    return f"{server_url}/{name}"


class Postgres(Service):
    CRASH = signal.SIGQUIT

    def __init__(self):
        super().__init__()
        self.port = self._reserve_port()
        self.password = secrets.token_hex(8)
        self.url = f"postgresql://tracedepot:{self.password}@127.0.0.1:{self.port}"
        self._programs = Path(INITDB).resolve().parent
        self._user = self._leave_root()
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        # Like most servers, it does not sort text by its bytes.
        subprocess.run([INITDB, "--no-sync", "-D", "data", "-U", "tracedepot", "--auth=password",
                        "--pwfile=password", "--encoding=UTF8", "--locale=C.UTF-8",
                        "--locale-provider=icu", "--icu-locale=en-US"],
                       check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self._user)
        self.start()

    def start(self, *settings):
        command = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", "",
                   "-p", str(self.port), "--fsync=off", "--max_connections=200", *settings]
        probe = [self._programs / "pg_isready", "-q", "-d", f"{self.url}/postgres"]
        self._launch(command, lambda: subprocess.run(probe).returncode == 0, **self._user)

    def new_database(self):
        return new_database(self.url)


class PgBouncer(Service):
    """With its defaults, but for `settings`."""

    CRASH = signal.SIGKILL

    def __init__(self, postgres: Postgres, *settings: str) -> None:
        super().__init__()
        self.port = self._reserve_port()
        self.url = postgres.url.replace(f":{postgres.port}", f":{self.port}")
        self._user = self._leave_root()
        for name, lines in {
            "users": [f'"tracedepot" "{postgres.password}"'],
            "ini": ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]",
                    "listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir =",
                    "auth_file = users", *settings],
        }.items():
            (self.folder / name).write_text("\n".join([*lines, ""]))
            (self.folder / name).chmod(0o644)
        self.start()

    def start(self) -> None:
        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0
        self._launch([PGBOUNCER, "ini"], listens, **self._user)


class S3(Service):
    CRASH = signal.SIGKILL
    BUCKET = "traces"

    def __init__(self):
        super().__init__()
        self._ports = {f"{part}.port{kind}": self._reserve_port()
                       for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")}
        self.url = f"http://127.0.0.1:{self._ports['s3.port']}"
        keys = {"accessKey": "tracedepot", "secretKey": secrets.token_hex(16)}
        self.env = {"AWS_ENDPOINT_URL": self.url, "AWS_REGION": "us-east-1",
                    "AWS_ACCESS_KEY_ID": keys["accessKey"],
                    "AWS_SECRET_ACCESS_KEY": keys["secretKey"]}
        user = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "keys.json").write_text(json.dumps({"identities": [user]}))
        self.start()

    def start(self):
        command = [WEED, "server", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
                   "-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=40",
                   "-master.peers=none", "-s3", "-s3.port.iceberg=0", "-s3.config=keys.json",
                   *(f"-{name}={port}" for name, port in self._ports.items())]
        self._launch(command, self._takes_objects)

    def _takes_objects(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            with contextlib.suppress(subprocess.CalledProcessError):  # it may be there
                s3_request(self.env, "PUT", self.BUCKET)
            # It takes one object at once, and holds the next until it has been up for 15 s.
            for name in ("first", "second"):
                s3_request(self.env, "PUT", f"{self.BUCKET}/{name}", b"x" * 4096)
            return True
        return False

    def new_prefix(self):
        return new_prefix()


def new_prefix():
    """Gives a value for --blobs."""
    return f"s3://{S3.BUCKET}/{secrets.token_hex(6)}"


def s3_request(env, method, target, body=None):
    """`target` is BUCKET[/KEY][?QUERY]. Returns the reply's body."""
    return subprocess.run(
        ["curl", "-sSf", "--noproxy", "*", "--max-time", "30", "-X", method,
         "--aws-sigv4", f"aws:amz:{env['AWS_REGION']}:s3",
         "--user", f"{env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}",
         "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
         *([] if body is None else ["--data-binary", "@-"]), f"{env['AWS_ENDPOINT_URL']}/{target}"],
        input=body or b"", capture_output=True, check=True).stdout
