"""Recordings in the archives that CI services put around artifacts."""

import gzip
import re

import pytest

import kit
from kit.bundle import zip_archive
from kit.perf import of_thread
from kit.vmcore import ToyKernel
from test_commands import push, succeed
from test_ftrace_exports import trace_dat

LOGS = {"test.log": b"FAILED\n", "build.log.gz": gzip.compress(b"cc -c a.c\n")}


def form(*parts):
    return b"".join(
        b'--edge\r\nContent-Disposition: form-data; name="f"; filename="%s"\r\n\r\n%s\r\n'
        % (name.encode(), data) for name, data in parts) + b"--edge--\r\n"


def offered(api, body):
    detail = kit.problem(api.post("/v1/traces", body), 422)["detail"]
    return re.findall(r'"([^"]+)"', detail.partition(" option: ")[2])


@pytest.mark.parametrize("wrap", [kit.tar, zip_archive])
@pytest.mark.parametrize("beside", [{}, LOGS], ids=["alone", "with-logs"])
def test_a_packed_recording_reads_like_itself(api, bundle, tmp_path, wrap, beside):
    def upload(files):
        return api.upload(wrap({**files, **beside}))

    assert upload({"out/trace.dat.gz": gzip.compress(trace_dat())})["events"] == 3593
    inner = kit.tar(bundle.entries(""), "zst")
    trace = upload({"run.tar.zst": inner})
    assert trace.addresses() == bundle.thread.addresses and not trace.warnings()
    perf = of_thread(bundle.thread)
    for files in ({"perf.data.gz": gzip.compress(perf.file()), **perf.binaries},
                  {"perf.tar": perf.tar()}):
        assert upload(files).addresses() == bundle.thread.addresses
    assert upload({"vmcore.gz": gzip.compress(ToyKernel(tmp_path).vmcore())})["kind"] == (
        "kernel-dump")


def test_push_and_validate_take_it_too(daemon, tmp_path):
    path = tmp_path / "artifact.zip"
    path.write_bytes(zip_archive({"trace.dat.gz": gzip.compress(trace_dat()), **LOGS}))
    succeed("validate", path)
    assert push(daemon, path, "--wait")["events"] == 3593


@pytest.mark.parametrize("pack, folders", [
    (lambda a, b: zip_archive({"a.tar": a, "b.tar": b, **LOGS}), ["a.tar", "b.tar"]),
    (lambda a, b: form(("a.tar", a), ("b.tar", b)), ["a.tar", "b.tar"]),
    (lambda a, b: form(("run.tar", a), ("run.tar", b)), ["part-1", "part-2"])])
def test_each_choice_that_is_offered_can_be_made(api, pack, folders):
    threads = [kit.record(kit.demo(), count) for count in (200, 300)]
    body = pack(*(kit.bundle.per_thread_bundle(thread).tar() for thread in threads))
    assert offered(api, body) == [f"{folder}/trace.json" for folder in folders]
    for folder, thread in zip(folders, threads):
        for answer in folder, f"{folder}/trace.json":
            assert api.upload(body, description=answer).addresses() == thread.addresses


def test_files_of_one_name_in_a_form_can_be_told_apart(api, bundle):
    body = form(("data", trace_dat()), ("data", of_thread(bundle.thread).file()))
    assert [api.upload(body, description=name)["kind"] for name in offered(api, body)] == [
        "ftrace", "intel-pt"]


def test_a_bundle_takes_no_packets_from_another_archive(api, bundle):
    files = bundle.entries("")
    body = kit.tar({"a.tar": kit.tar({"trace.json": files["trace.json"]}), "b.tar": kit.tar(files)})
    assert kit.problem(api.post("/v1/traces", body, description="a.tar"), 422)["errors"]


def test_a_damaged_inner_file_is_named(api):
    body = zip_archive({"trace.dat.gz": gzip.compress(trace_dat())[:-9], **LOGS})
    detail = kit.problem(api.post("/v1/traces", body), 422)["detail"]
    assert '"trace.dat.gz"' in detail and "cut short" in detail


def test_nesting_has_a_limit(api):
    body = trace_dat()
    for _ in range(4):
        body = kit.tar({"inner": body, **LOGS})
    assert api.upload(body)["events"] == 3593
    deeper = kit.tar({"inner": body, **LOGS})
    assert "3 levels" in kit.problem(api.post("/v1/traces", deeper), 413)["detail"]


def test_what_an_inner_file_unpacks_to_counts(start_daemon):
    api = start_daemon("--max-unpacked", "1M").api
    body = zip_archive({"trace.dat.gz": gzip.compress(trace_dat() + bytes(2 << 20)), **LOGS})
    assert "--max-unpacked" in kit.problem(api.post("/v1/traces", body), 413)["detail"]
