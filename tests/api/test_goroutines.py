"""The goroutines of a dump, against the traceback that the Go program printed itself."""

import re
import shutil
import subprocess

import pytest

import kit


@pytest.fixture
def folder(corpus):
    return corpus / "kernel-dumps/go"


def filtered(folder, level, tmp_path):
    if not shutil.which("makedumpfile"):
        pytest.skip("makedumpfile is not installed")
    subprocess.run(["makedumpfile", "-c", "-d", str(level), folder / "vmcore", tmp_path / "vmcore"],
                   check=True, capture_output=True)
    return (tmp_path / "vmcore").read_bytes()


def traceback(folder):
    """By id: the state, the frames, and the creator's."""
    found = {}
    for part in (folder / "truth/goroutines-sigquit").read_text().split("\n\n"):
        if header := re.match(r"goroutine (\d+) \[(.*)\]:", part):
            frames = re.findall(r"^(\S+)\([^()]*\)\n\t(?:\./)?(\S+):(\d+)(?:.* pc=(\w+))?",
                                part, re.M)
            creator = re.search(r"^created by (\S+)\n\t(?:\./)?(\S+):(\d+)", part, re.M)
            found[int(header[1])] = header[2], frames, creator and creator.groups()
    return found


def place(frame):
    return frame["function"], frame["file"], str(frame["line"])


def assert_like_the_traceback(trace, folder):
    page = trace.json("/layers/goroutines", pid=int((folder / "truth/go.pid").read_text()))
    assert {
        row["id"]: (row["waitReason"] or row["state"],
                    [(*place(frame), "" if frame["inlined"] else frame["address"])
                     for frame in row["frames"]],
                    row["createdBy"] and place(row["createdBy"]))
        for row in page["threads"]} == traceback(folder)
    assert not page["missing"] and not any(row["missing"] for row in page["threads"])
    return page["threads"]


def reason(trace):
    return next(layer["reason"] for layer in trace.json("/layers")["layers"]
                if layer["name"] == "goroutines")


def test_the_executable_comes_from_the_page_cache(api, folder):
    trace = api.upload((folder / "vmcore").read_bytes())
    on_threads = [row for row in assert_like_the_traceback(trace, folder) if row["on"]]
    assert [row["state"] for row in on_threads] == ["syscall"]
    task, = [task for task in trace.json("/layers/tasks", pid=on_threads[0]["pid"])["threads"]
             if task["id"] == on_threads[0]["on"]["id"]]
    assert "pipe_read" in [frame["function"] for frame in task["frames"]]


def test_an_executable_that_was_filtered_out_is_asked_for(start_daemon, folder, tmp_path):
    api = start_daemon().api
    trace = api.upload(filtered(folder, 23, tmp_path))
    assert "systemPath=/parked" in reason(trace)
    assert "/parked" in trace.warnings()["missing-module"]
    assert {"name": "parked", "present": False}.items() <= \
        trace.json("/modules")["modules"][-1].items()

    def attach(file):
        assert api.post("/v1/modules", file, trace=trace.id, systemPath="/parked").ok

    attach(kit.demo().data)
    kit.wait_until(lambda: "DWARF lacks runtime.allgs" in reason(trace), "the second index")
    attach((folder / "parked").read_bytes())
    kit.wait_until(lambda: not reason(trace), "the third index")
    assert_like_the_traceback(trace, folder)
    assert "missing-module" not in trace.refresh().warnings()


def test_without_user_pages_the_reason_names_a_dump_level(api, folder, tmp_path):
    trace = api.upload(filtered(folder, 31, tmp_path))
    assert "/parked" in reason(trace) and "level 17 or 23" in reason(trace)
    assert "missing-module" not in trace.warnings()
