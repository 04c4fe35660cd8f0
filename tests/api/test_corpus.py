"""Traces of real programs agree with what was noted as those programs ran."""

import json
from pathlib import PurePath

import pytest

BUNDLES = ["failing-test", "passing-test", "per-cpu", "per-cpu-dense", "kernel", "kernel-kaslr",
           "unwinding", "wrapped", "busy", "sqlite-27m"]
LONGEST_READ_WHOLE = 400_000


def digest(addresses):
    """FNV-1a over 64-bit words."""
    state = 14695981039346656037
    for address in addresses:
        state = (state ^ address) * 1099511628211 & (1 << 64) - 1
    return format(state, "016x")


def assert_thread_agrees(trace, truth):
    def row(index):
        return trace.page(truth["tid"], start=index, count=1)["instructions"][0]

    for window in truth["windows"]:
        page = trace.page(truth["tid"], start=window["start"], count=len(window["addresses"]))
        assert [each["address"] for each in page["instructions"]] == window["addresses"]
    for position in truth.get("source", []):
        found = row(position["index"])
        found["file"] = PurePath(found["file"]).name
        assert {name: found[name] for name in position} == position
    for index, cpu in truth.get("cpus", []):
        assert row(index)["cpu"] == cpu
    if truth["instructions"] <= LONGEST_READ_WHOLE:
        assert digest(trace.addresses(truth["tid"])) == truth["digest"]


@pytest.mark.parametrize("name", BUNDLES)
def test_a_real_programs_trace_decodes_to_its_truth(api, corpus, name):
    threads = json.loads((corpus / f"bundles/{name}.truth.json").read_text())["threads"]
    trace = api.upload((corpus / f"bundles/{name}.tar.zst").read_bytes())
    assert (trace["errors"], list(trace.warnings())) == (0, ["wrapped"] * (name == "wrapped"))
    assert {tid: row["instructions"] for tid, row in trace.threads().items()} == {
        truth["tid"]: truth["instructions"] for truth in threads}
    for truth in threads:
        assert_thread_agrees(trace, truth)
