"""With TRACEDEPOT_TEST_CLUSTER=1, each test daemon gets its own database and prefix in a bucket."""

import contextlib
import json
import os
import re

from . import services

IS_ON = bool(os.environ.get("TRACEDEPOT_TEST_CLUSTER"))
# How pytest's first process tells the others where the services are.
SERVICES = "TRACEDEPOT_TEST_SERVICES"

_settings = {}


@contextlib.contextmanager
def running():
    with (contextlib.closing(services.Postgres()) as postgres,
          contextlib.closing(services.S3()) as s3):
        os.environ[SERVICES] = json.dumps([postgres.url, s3.env])
        yield


def adopt(data):
    postgres, s3 = json.loads(os.environ[SERVICES])
    _settings[str(data)] = {**s3, "TRACEDEPOT_CATALOG": services.new_database(postgres),
                            "TRACEDEPOT_BLOBS": services.new_prefix()}


def forget(data):
    if url := _settings.pop(str(data), {}).get("TRACEDEPOT_CATALOG"):
        server, _, name = url.rpartition("/")
        services.psql(f"{server}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


def settings(*words):
    """The environment for a command that names a test daemon's data folder."""
    return next((_settings[word] for word in map(str, words) if word in _settings), {})


def query(data, sql):
    rows = services.psql(settings(data)["TRACEDEPOT_CATALOG"], sql)
    return [tuple(int(cell) if re.fullmatch(r"-?\d{1,19}", cell) else cell for cell in row)
            for row in rows]


def blob_sizes(data):
    env = settings(data)
    bucket, prefix = env["TRACEDEPOT_BLOBS"].removeprefix("s3://").split("/")
    listing = services.s3_request(env, "GET", f"{bucket}?list-type=2&prefix={prefix}").decode()
    return {name: int(size) for name, size in
            re.findall(r"<Key>[^<]*?([0-9a-f]{64})</Key>.*?<Size>(\d+)<", listing, re.DOTALL)}
