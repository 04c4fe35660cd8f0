"""Which recording an upload or a folder stands for."""

import itertools
import struct

import pytest

import kit
from kit.ftrace import small_tracefs
from kit.perf import of_thread
from kit.vmcore import ToyKernel
from test_commands import fail, push
from test_ftrace_exports import trace_dat

PROCESS_CORE = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1,
                           0, 0, 0) + struct.pack("<IIQQQQQQ", 1, 5, 0, 0x400000, 0, 120, 120, 1)


def tracefs(top):
    return {top + path: data for path, data in small_tracefs().files().items()}


def write(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """By its path: the files of each, and a test that a trace was made from it."""
    bundle, thread = kit.small_bundle(), kit.record(kit.demo(), 300)
    perf = of_thread(thread)
    dump = ToyKernel(tmp_path_factory.mktemp("kernel")).vmcore()
    return {
        "a/trace.json": (bundle.entries("a/"),
                         lambda trace: trace.addresses() == bundle.thread.addresses),
        "b/cycles.perf": ({"b/cycles.perf": perf.file(), **perf.binaries},
                          lambda trace: trace.addresses() == thread.addresses),
        "c/dump.2026": ({"c/dump.2026": dump, "c/dmesg.2026": b"[ 0.0] Linux\n"},
                        lambda trace: trace["kind"] == "kernel-dump"),
        "d/boot.dat": ({"d/boot.dat": trace_dat()}, lambda trace: trace["events"] == 3593),
        "e/copy/": (tracefs("e/copy/"), lambda trace: trace["events"] == 10),
    }


def everything(recordings):
    return {path: data for files, _ in recordings.values() for path, data in files.items()}


def test_any_two_are_refused_by_name(api, recordings):
    for pair in set(itertools.combinations(recordings, 2)) - {("c/dump.2026", "e/copy/")}:
        body = kit.tar({**recordings[pair[0]][0], **recordings[pair[1]][0]})
        detail = kit.problem(api.post("/v1/traces", body), 422)["detail"]
        assert detail.endswith('"description" option: "%s", "%s"' % pair)


def test_the_description_picks_any_kind(api, recordings):
    body = kit.tar(everything(recordings))
    for path, (_, is_it) in recordings.items():
        assert is_it(api.upload(body, description=path)), path
    assert api.upload(body, description="copy")["events"] == 10
    refusal = kit.problem(api.post("/v1/traces", body, description="x/boot.dat"), 422)
    assert "none of the files" in refusal["detail"]


def test_push_chooses_in_a_folder_as_the_server_does(daemon, recordings, tmp_path):
    folder = write(tmp_path / "all", everything(recordings))
    complaint = fail(1, "push", folder, "--server", daemon.url)
    for number, (path, (files, is_it)) in enumerate(recordings.items()):
        assert f'"{path}"' in complaint
        assert is_it(push(daemon, folder, "--wait", "--description", path)), path
        assert is_it(push(daemon, write(tmp_path / str(number), files), "--wait")), path


def test_a_dump_comes_before_its_own_export(api, recordings):
    trace = api.upload(kit.tar({**recordings["c/dump.2026"][0], **tracefs("c/tracing/")}))
    assert trace["kind"] == "kernel-dump" and "unused-tracefs" in trace.warnings()


def test_what_is_no_recording_is_no_rival(api, recordings):
    clutter = {"core": PROCESS_CORE, "chrome/trace.json": b'{"traceEvents": []}',
               "perf.data.old": b"PERFILE2"}
    for path, (files, is_it) in recordings.items():
        assert is_it(api.upload(kit.tar({**files, **clutter}))), path


def test_a_bundle_cannot_have_a_core_file_as_a_module(api, bundle):
    module = bundle.description["processes"][0]["modules"][0]
    module.pop("uuid", None)
    bundle.files[module["file"]] = PROCESS_CORE
    fault, = kit.problem(api.post("/v1/traces", bundle), 422)["errors"]
    assert fault["pointer"].endswith("/modules/0/file") and "memory dump" in fault["detail"]


@pytest.mark.parametrize("start, remedy", [
    (b"\x7fELF\2\1\1", "/v1/modules"), (b"# tracer: nop\n", "trace-cmd extract"),
    (b"\2\x82" * 8, "raw Intel PT")])
def test_what_only_looks_like_a_trace_is_told_so(api, start, remedy):
    assert remedy in kit.problem(api.post("/v1/traces", start + b"\1" * 999), 415)["detail"]
