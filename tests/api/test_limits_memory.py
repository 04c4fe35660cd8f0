"""What a client sends costs the daemon little memory, and does not swell its lists."""

import json
import re
from pathlib import Path

import pytest

import kit
from kit.client import expect

LONG = "é" * 500_000


def memory_mib(daemon, figure="VmHWM"):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{figure}:\s*(\d+)", status)[1]) >> 10


def described(**extension):
    bundle = kit.small_bundle()
    bundle.description["tracedepot"] = extension
    return bundle


def test_a_json_body_of_many_values_is_refused_unparsed(start_daemon):
    daemon = start_daemon()
    before = memory_mib(daemon)
    for start, item in ('{"a":[', "{},"), ('{"a":[', "10,"), ("{'\"':[", "[],"):
        reply = daemon.api.post("/v1/modules/missing", (start + item * 1_300_000 + "0]}").encode())
        assert "values" in kit.problem(reply, 413)["detail"]
    assert memory_mib(daemon) - before < 200


def test_the_largest_question_and_punctuation_in_strings_pass(api):
    file = {"buildId": "ab" * 20, "sha256": "0" * 64, "role": "executable"}
    reply = api.post("/v1/modules/missing", json={"files": [file] * 10000})
    assert len(reply.json()["files"]) == 10000
    reply = api.post("/v1/modules/missing", json={"other": '"{,' * 100000})
    assert "buildIds" in kit.problem(reply, 400)["detail"]


@pytest.mark.parametrize("command", [["sh", LONG], ["sh"] + ["x" * 7] * 100000, [""] * 100000],
                         ids=["word", "words", "empty"])
def test_a_long_command_is_cut_in_the_record_alone(api, command):
    trace = api.upload(described(recording={"command": command}))
    recording = trace["recording"]
    *whole, last = recording["command"]
    assert recording["commandCut"] and len(json.dumps(recording)) < 40000
    assert whole == command[:len(whole)]
    assert last.endswith("…") and command[len(whole)].startswith(last[:-1])
    assert trace.download().description["tracedepot"]["recording"]["command"] == command


def test_other_text_is_shortened(api):
    bundle = described(recording={"host": LONG, "backend": LONG, "signal": LONG},
                       warnings=[{"code": LONG, "detail": LONG}])
    bundle.description["processes"][0]["threads"][0]["tracedepot"] = {"name": LONG}
    trace = api.upload(bundle)
    assert trace["recording"]["host"] == "é" * 128 + "…"
    assert "commandCut" not in trace["recording"]
    assert len(trace.get().content) < 8000
    assert trace.json("/threads")["threads"][0]["name"] == "é" * 128 + "…"


def test_many_warnings_are_cut_and_hide_no_other_kind(api):
    warnings = [{"code": "noise", "detail": f"number {n}"} for n in range(20000)]
    trace = api.upload(described(warnings=[*warnings, {"code": "rare", "detail": "once"}]))
    *_, rare, more = trace["warnings"]
    assert len(trace.get().content) < 50000 and rare["code"] == "rare"
    assert more["code"] == "more-warnings"


def test_what_cannot_be_shortened_is_refused(api):
    bundle = kit.small_bundle()
    bundle.description["processes"][0]["modules"][0]["systemPath"] = "/" + LONG
    assert "4096" in kit.problem(api.post("/v1/traces", bundle), 413)["detail"]


def test_a_lack_of_memory_is_not_blamed_on_the_description(start_daemon):
    daemon = start_daemon("--worker-memory", "100M")
    if memory_mib(daemon, "VmSize") > 1 << 20:
        pytest.skip("a sanitized worker has no memory limit")
    bundle = kit.small_bundle()
    bundle.description["padding"] = [{"key": "text"}] * 200000
    reply = daemon.api.post("/v1/validate", bundle)
    assert "--worker-memory" in kit.problem(reply, 503)["detail"]
    expect(start_daemon().api.post("/v1/validate", bundle), 200)
