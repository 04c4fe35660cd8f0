"""A download is self-contained, loses nothing, and loads in LLDB."""

import json
import random
import re
import shutil
import subprocess

import pytest

import kit
from kit.machine import switch_pids

# LLDB reports false errors where a segment ends inside a block, so these have no such segment.
ONE_SEGMENT = 10**6


def per_thread():
    threads = [kit.record([kit.library_user(), kit.library()], 500, tid=tid, seed=tid, timed=True,
                          psb_period=ONE_SEGMENT) for tid in (100, 101)]
    return kit.per_thread_bundle(*threads), threads


def per_cpu():
    machine = kit.Machine(psb_period=ONE_SEGMENT)
    threads = [kit.Thread(kit.demo(), tid=tid, seed=tid) for tid in (100, 101)]
    for turn in range(8):
        machine.run(threads[turn % 2], turn % 3, 120, psb=True)
    return machine.bundle(*threads), threads


def kernel():
    threads = [kit.record(kit.kernel().at(0xffffffff9b200000), 500, tid=cpu, seed=cpu, timed=True,
                          psb_period=ONE_SEGMENT) for cpu in (1, 3)]
    return kit.kernel_bundle(*threads), threads


MODES = [per_thread, per_cpu, kernel]


def named_files(member):
    """Every path in a description."""
    if isinstance(member, list):
        return {path for item in member for path in named_files(item)}
    if not isinstance(member, dict):
        return set()
    own = {member.get(key) for key in ("file", "iptTrace", "contextSwitchTrace")} - {None}
    return own | named_files(list(member.values()))


@pytest.mark.parametrize("make", MODES)
def test_a_download_gives_another_daemon_the_same_trace(api, start_daemon, make):
    bundle, threads = make()
    original = api.upload(bundle)
    saved = original.download()
    assert named_files(saved.description) == set(saved.files)
    assert set(saved.files.values()) == set(bundle.files.values())
    again = start_daemon().api.upload(saved)
    assert (again["mode"], again["warnings"]) == (original["mode"], [])
    assert again.threads() == original.threads()
    assert again.json("/modules") == original.json("/modules")
    for thread in threads:
        assert again.read(thread.tid) == original.read(thread.tid)


@pytest.mark.skipif(not shutil.which("lldb-22"), reason="lldb-22 is not installed")
@pytest.mark.parametrize("make, compact", [*((make, False) for make in MODES), (per_cpu, True)])
def test_lldb_finds_the_same_instructions_in_a_download(api, tmp_path, make, compact):
    bundle, threads = make()
    api.upload(bundle).download(compact=compact).write(tmp_path)
    command = ["lldb-22", "--batch", "--no-lldbinit", "-o", f"trace load {tmp_path}/trace.json"]
    for number, thread in enumerate(threads, 1):
        command += ["-o", f"thread trace dump instructions {number} --forwards --all --raw --json "
                          f"--file {tmp_path}/{thread.tid}.json"]
    subprocess.run(command, check=True, timeout=60)
    for thread in threads:
        items = json.loads((tmp_path / f"{thread.tid}.json").read_text())
        assert [item.get("loadAddress", item) for item in items] == list(map(hex, thread.addresses))


@pytest.mark.parametrize("form, magic", [
    ("tar.gz", b"\x1f\x8b"), ("tar.zst", kit.bundle.ZSTD_MAGIC), ("zip", b"PK")])
def test_every_format_holds_the_same_files(trace, form, magic):
    body = trace.get("/bundle", format=form).content
    assert body.startswith(magic)
    assert kit.Bundle.unpack(body).entries() == trace.download(format="tar").entries()


def test_an_unknown_format_is_refused_with_the_known_ones(trace):
    assert "tar.zst" in kit.problem(trace.get("/bundle", format="rar"), 400)["detail"]


def test_an_old_description_is_saved_in_the_current_schema(api, bundle):
    old = bundle.description
    old["trace"] = {"type": old.pop("type"), "cpuInfo": {**old.pop("cpuInfo"), "vendor": "intel"}}
    old["processes"][0]["threads"] = [{"tid": 100, "traceFile": "/out/threads/100.intelpt_trace"}]
    saved = api.upload(bundle).download()
    assert saved.description["type"] == "intel-pt"
    assert saved.description["cpuInfo"] == kit.bundle.CPU_INFO
    thread, = saved.description["processes"][0]["threads"]
    assert saved.files[thread["iptTrace"]] == bundle.thread.stream.data()


def test_a_module_that_came_from_the_store_is_in_the_download(api):
    bundle = kit.small_bundle(mark="sent once")
    api.upload(bundle)
    program = bundle.files.pop("modules/demo")
    assert program in api.upload(bundle).download().files.values()


def test_two_modules_of_one_name_are_both_saved(api):
    threads = [kit.record(kit.demo(name, mark=name), pid=pid) for pid, name in ((1, "a"), (2, "b"))]
    bundle = kit.per_thread_bundle(*threads)
    for process in bundle.description["processes"]:
        process["modules"][0]["systemPath"] = "/usr/bin/app"
    saved = api.upload(bundle).download()
    assert [saved.files[process["modules"][0]["file"]] for process in
            saved.description["processes"]] == [thread.programs[0].data for thread in threads]


def test_a_missing_module_is_still_named_after_a_round_trip(api):
    bundle = kit.small_bundle(mark="never saved")
    del bundle.files["modules/demo"]
    original = api.upload(bundle)
    again = api.upload(original.download())
    assert again.json("/modules") == original.json("/modules")
    assert "missing-module" in again.warnings()


def test_compact_drops_cpus_and_switches_that_no_listed_process_used(api):
    machine = kit.Machine(compress_returns=False)
    ours, stranger = kit.Thread(kit.demo()), kit.Thread(kit.demo(), pid=999)
    for thread, cpu in [(stranger, 0), (ours, 0), (stranger, 1), (stranger, 0), (ours, 2)] * 2:
        machine.run(thread, cpu, 100)
    trace = api.upload(machine.bundle(ours))

    def pids_by_cpu(saved):
        assert named_files(saved.description) == set(saved.files)
        return {cpu["id"]: set(switch_pids(saved.files[cpu["contextSwitchTrace"]]))
                for cpu in saved.description["cpus"]}

    assert pids_by_cpu(trace.download()) == {0: {100, 999}, 1: {999}, 2: {100}}
    compact = trace.download(compact=True)
    assert pids_by_cpu(compact) == {0: {100}, 2: {100}}
    assert api.upload(compact).addresses() == ours.addresses


@pytest.mark.parametrize("make", [per_thread, kernel])
def test_compact_changes_nothing_in_the_other_modes(api, make):
    trace = api.upload(make()[0])
    assert trace.download(compact=True).entries() == trace.download().entries()


def many_segments():
    threads = [kit.record([kit.library_user(), kit.library()], 20000, tid=tid, seed=tid,
                          timed=True, psb_period=128) for tid in (100, 101)]
    return kit.per_thread_bundle(*threads), threads


def many_turns():
    """A thread comes back to a CPU within one segment, and at times begins a new one there."""
    machine = kit.Machine(psb_period=ONE_SEGMENT)
    threads = [kit.Thread(kit.demo(), tid=tid, seed=tid) for tid in (100, 101)]
    for turn in range(120):
        machine.run(threads[turn % 2], turn % 3, 120, psb=turn % 12 < 3)
    return machine.bundle(*threads), threads


def many_kernel_segments():
    threads = [kit.record(kit.kernel().at(0xffffffff9b200000), 20000, tid=cpu, seed=cpu,
                          timed=True, psb_period=128) for cpu in (1, 3)]
    return kit.kernel_bundle(*threads), threads


def first_index(part: kit.Trace) -> int:
    return int(re.search(r"add (\d+) to an index", part.warnings()["part"])[1])


@pytest.mark.parametrize("make", [many_segments, many_turns, many_kernel_segments])
def test_a_part_holds_its_range_and_says_where_it_begins(api, make):
    bundle, threads = make()
    original, thread = api.upload(bundle), threads[1]
    length, chance = len(thread.addresses), random.Random(1)
    for start, count in [(0, 1), (-1, 5), *((chance.randrange(length), 300) for _ in range(3))]:
        part = api.upload(original.download(tid=thread.tid, start=start, count=count))
        first, found = first_index(part), part.addresses(thread.tid)
        assert found == thread.addresses[first:first + len(found)]
        assert first <= start % length and min(start % length + count, length) <= first + len(found)
        assert len(found) < length / 3 and part["errors"] == 0


def test_a_part_is_no_run_that_passed(api):
    bundle, _ = many_segments()
    bundle.description["tracedepot"] = {"recording": {"command": ["t"], "exitStatus": 0}}
    original = api.upload(bundle)
    saved = original.download(start=-10)
    assert saved.description["tracedepot"]["recording"].get("exitStatus") is None
    assert "a part of a run" in api.upload(saved).json("/profile")["caveat"]
    tags = {original.get("/bundle", **query).headers["ETag"]
            for query in ({}, {"start": 1}, {"start": 2}, {"count": 1}, {"tid": 101})}
    assert len(tags) == 5


@pytest.mark.parametrize("query, status, words", [
    ({"tid": 7}, 404, "7"), ({"tid": "x"}, 400, "decimal"), ({"count": 0}, 400, "count"),
    ({"start": 10**9}, 400, "none to save")])
def test_a_part_that_is_not_there_is_refused(trace, query, status, words):
    assert words in kit.problem(trace.get("/bundle", **query), status)["detail"]


def test_pull_saves_a_part(api, tmp_path):
    original = api.upload(many_segments()[0])
    result = kit.run_command("pull", "--server", api.url, "--tid", 101, "--start", -5000,
                             "--count", 10, original["id"], tmp_path / "part.tar")
    assert result.returncode == 0, result.stderr
    assert (kit.Bundle.unpack((tmp_path / "part.tar").read_bytes()).entries() ==
            original.download(tid=101, start=-5000, count=10).entries())
