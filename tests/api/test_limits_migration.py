"""Oversized records that a released version stored are cut when the catalog is migrated."""

import contextlib
import json

import pytest

import kit
from kit import released
from kit.folder import edit_catalog

pytestmark = pytest.mark.local_folder

LONG = "é" * 300000


def literal(value):
    return "'" + json.dumps(value, separators=(",", ":"), ensure_ascii=False) + "'"


@pytest.mark.parametrize("host, command", [
    ("ci", ["sh", "-c", LONG]), ("ci", [LONG]), ("ci", ['a"\\\x01,'] * 20000), (LONG, []),
], ids=["last word", "first word", "escapes", "host"])
def test_a_swollen_record_is_cut(tmp_path, host, command):
    token = released.unpack(tmp_path)["tokens"]["active"]
    recording = {"backend": None, "host": host, "command": command, "timedOut": True}
    with contextlib.closing(kit.Daemon(tmp_path)) as daemon:
        edit_catalog(daemon, f"UPDATE traces SET recording = {literal(recording)},"
                             f" warnings = {literal([{'code': 'a', 'detail': LONG}])},"
                             f" cpus = {literal(list(range(100000)))}, signal = '{LONG}'")
        daemon.start()
        daemon.api.session.headers["Authorization"] = f"Bearer td_{token}"
        record = daemon.api.json("/v1/traces")["traces"][0]
    assert len(json.dumps(record)) < 150000
    assert record["cpus"] == list(range(len(record["cpus"])))
    cut = record["recording"]
    *whole, last = cut["command"]
    assert whole == command[:len(whole)] and last.endswith("…")
    assert cut["commandCut"] and cut["timedOut"] and cut["host"] == ("ci" if command else None)
