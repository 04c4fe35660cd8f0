"""The layers of real dumps agree with what their kernels printed. Damage is in the unit tests."""

import re

import pytest

import kit
from kit.ftrace import small_tracefs
from test_contract import check_reply


@pytest.fixture(scope="module", params=["go", "events"])
def dump(request, shared_daemon, corpus):
    """The stored trace, and the folder of its truth. Only `go` has user pages."""
    folder = corpus / "kernel-dumps" / request.param
    return shared_daemon.api.upload((folder / "vmcore").read_bytes()), folder / "truth"


def rows(trace, layer, **query):
    reply = trace.get(f"/layers/{layer}", **query)
    check_reply(reply)
    assert reply.json()["missing"] == []
    return reply.json()["threads"]


def test_the_crashing_cpu_has_the_stack_that_the_panic_printed(dump):
    trace, truth = dump
    console = (truth / "console.log").read_text()
    cpu, = (each for each in rows(trace, "cpus") if each["state"] == "crashed")
    assert f"CPU: {cpu['id']} PID: {cpu['task']['id']} Comm: {cpu['task']['name']} " in console
    # The kernel went on in panic() after it had printed.
    printed = re.findall(r"\]  ([\w.]+\+0x\w+)/", console.split("  panic+")[1])
    ours = [f"{frame['function']}+{frame['offset']:#x}" for frame in cpu["frames"]]
    assert len(printed) > 5 and ours[-len(printed):] == printed
    task, = rows(trace, "tasks", pid=cpu["pid"])
    assert task["frames"] == cpu["frames"] and task["on"] == {"layer": "cpus", "id": cpu["id"]}


@pytest.mark.parametrize("name", ["kdump-6.12", "qemu-7.3"])
def test_stacks_of_newer_kernels_and_of_kdump(api, corpus, name):
    trace = api.upload((corpus / "kernel-dumps/newer" / name).read_bytes())
    cpu, = (each for each in rows(trace, "cpus") if each["state"] == "crashed")
    assert ("panic sysrq_handle_crash __handle_sysrq.cold write_sysrq_trigger proc_reg_write "
            "vfs_write ksys_write do_syscall_64") in " ".join(f["function"] for f in cpu["frames"])


def test_tasks_are_those_of_proc_and_every_stack_is_whole(dump):
    trace, truth = dump
    found = {task["id"]: task for task in rows(trace, "tasks")}
    listed = re.findall(r"^(\d+) \((.*)\) (\w) (\d+)", (truth / "tasks").read_text(), re.M)
    assert set(found) == {0} | {int(tid) for tid, *_ in listed}
    for tid, name, state, parent in listed:
        task = found[int(tid)]
        assert task["parent"] == int(parent) and task["missing"] == {}
        assert task["running"] or task["frames"][0]["function"] == "__schedule"
        assert task["frames"][-1]["function"] in ("ret_from_fork", "entry_SYSCALL_64_after_hwframe")
        # Workers went on working after the list was made, and /proc cuts the names of rescuers.
        assert task["name"].startswith(name.split("-")[0])
        assert task["state"] == state or "R" in (state, task["state"])


def test_a_process_has_its_mappings_and_its_command_line_if_that_was_dumped(dump):
    trace, truth = dump
    init, = rows(trace, "processes", pid=1)
    assert f"RIP: 0033:{init['frames'][0]['address']}" in (truth / "console.log").read_text()
    assert init["executable"] == "/bin/busybox"
    if not (truth / "go.pid").exists():
        assert init["commandLine"] is None and "user pages" in init["missing"]["commandLine"]
        return
    process, = rows(trace, "processes", pid=int((truth / "go.pid").read_text()))
    assert process["commandLine"][0] == "/parked" and len(process["threads"]) > 1
    maps = [line.split() for line in (truth / "go.maps").read_text().splitlines()]
    assert process["mappings"] == [
        {"start": hex(int(span.split("-")[0], 16)), "end": hex(int(span.split("-")[1], 16)),
         "permissions": permissions, "offset": hex(int(offset, 16)), "path": (path or [None])[0]}
        for span, permissions, offset, _, _, *path in maps]


def test_pages_add_up(dump):
    trace, _ = dump
    found, query = [], {}
    while query.get("cursor", True):
        page = trace.json("/layers/tasks", limit=7, **query)
        found += page["threads"]
        query["cursor"] = page["nextCursor"]
    assert found == rows(trace, "tasks")


def test_an_ftrace_recording_says_that_it_has_no_layers(api):
    trace = api.upload(small_tracefs().tar())
    layers = trace.json("/layers")["layers"]
    assert [layer["name"] for layer in layers][:3] == ["cpus", "tasks", "processes"]
    assert all(not layer["available"] and "has no layers" in layer["reason"] for layer in layers)
    assert "has no layers" in kit.problem(trace.get("/layers/tasks"), 409)["detail"]
    assert "fibers" in kit.problem(trace.get("/layers/fibers"), 404)["detail"]
