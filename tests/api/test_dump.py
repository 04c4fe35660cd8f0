"""Reading kernel dumps: their forms, symbols and types, ring buffers and log."""

import io
import random
import re
import struct
import subprocess
import tarfile

import pytest

from kit import problem, run_command
from kit.client import Trace, expect
from kit.vmcore import PANIC, READER, RELEASE, ToyKernel, flatten

LOG = f"[    0.000001] two\n[    0.000001] lines\n[    2.500000] {PANIC}\n"


@pytest.fixture
def kernel(tmp_path):
    return ToyKernel(tmp_path)


def ticks(trace, **query):
    """Their numbers, going by their times."""
    return [int(event["timeNs"]) // 1000 - 1 for event in trace.json("/events", **query)["events"]]


def losses(trace):
    return "\n".join(w["detail"] for w in trace["warnings"] if w["code"] == "incomplete-dump")


def upload_waiting(api, dump):
    trace = Trace(api, expect(api.post("/v1/traces", dump, wait=True), 201).json())
    assert trace["state"] == "needs-module", trace.record
    return trace


def check_whole(trace, kernel):
    assert trace["state"] == "ready" and not losses(trace)
    assert ticks(trace) == ticks(trace, instance="second") == kernel.ticks
    first = trace.json("/events")["events"][0]
    assert (first["name"], first["cpu"], first["comm"]) == ("tick", 1, "init")
    assert first["fields"] == {"n": 0, "who": "me"} and "n=0 who=me" in first["text"]
    overview = trace.json("/kernel")
    assert (overview["release"], overview["panic"], overview["crashingCpu"]) == (RELEASE, PANIC, 1)
    assert [(i["name"], i["tracer"], i["clock"], i["overruns"]) for i in overview["instances"]] == \
        [("", "nop", "global", 77), ("second", "nop", "global", 77)]
    assert trace.get("/kernel/log").text == LOG


@pytest.mark.parametrize("encoding", ["absolute-percpu", "from-base", "from-itself"])
def test_a_dump_is_read_through_its_own_kallsyms_and_btf(api, kernel, encoding):
    check_whole(api.upload(kernel.vmcore(encoding)), kernel)


@pytest.mark.parametrize("name", ["folder", "dump.tar"])
def test_a_pulled_dump_is_private(daemon, kernel, tmp_path, name):
    trace = daemon.api.upload(kernel.vmcore())
    run_command("pull", trace["id"], tmp_path / name, "--server", daemon.url, check=True, umask=0)
    assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_a_flattened_dump_is_rearranged(api, kernel):
    check_whole(api.upload(flatten(kernel.vmcore())), kernel)


@pytest.mark.parametrize("head, commit, consumed, mark", [
    (0, 3, 0, 1), (3, 2, 1, 1), (1, 1, 3, 1), (2, READER, 2, 1), (2, 0, 0, 2)])
def test_pages_run_from_the_reader_over_the_true_head_to_the_commit(api, tmp_path, head, commit,
                                                                    consumed, mark):
    kernel = ToyKernel(tmp_path, head, commit, consumed, HEAD_MARK=mark)
    assert ticks(api.upload(kernel.vmcore())) == kernel.ticks


def exported(archive):
    """The formats and symbols in a tar of tracefs, by their paths below its top."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {re.sub(r".*?(events/|(?=kallsyms|printk))", "", member.name, count=1):
                tar.extractfile(member).read().decode() for member in tar
                if member.name.endswith(("/format", "printk_formats", "kallsyms"))}


def test_formats_strings_and_the_symbols_of_modules(api, kernel):
    trace = api.upload(kernel.vmcore())
    files = exported(trace.get("/tracing", metadata=True, symbols=True).content)
    assert files["test/tick/format"] == kernel.tick.text()
    assert files["printk_formats"].endswith(' : "a \\"line\\"\\n"\n')
    assert files["kallsyms"].endswith("ffffffffc0001000 t bark\t[dog]\n")


def test_a_real_dumps_formats_are_those_of_its_tracefs(api, corpus):
    folder = corpus / "kernel-dumps/events"
    trace = api.upload((folder / "vmcore").read_bytes())
    ours = exported(trace.get("/tracing", metadata=True).content)
    kernels = exported(subprocess.check_output(["zstd", "-dc", folder / "tracefs.tar.zst"]))
    del kernels["kallsyms"]
    assert len(kernels) > 1000 and kernels.items() <= ours.items()


@pytest.mark.parametrize("cause, rest, cpu", [
    ("BUG: kernel NULL pointer dereference", "", None),
    ("kernel BUG at a.c:1!", r"\nop: 0000 [#1]\nCPU: 2 PID: 7", 2),
    ("stack segment: 0000 [#1] SMP", r"\nCPU: 0 UID: 0", 0)])
def test_an_oops_is_the_cause_where_there_was_no_panic(api, tmp_path, cause, rest, cpu):
    kernel = ToyKernel(tmp_path, LAST_WORDS=f'"{cause}{rest}"')
    kernel.poke("panic_cpu", struct.pack("<i", -1))
    overview = api.upload(kernel.vmcore()).json("/kernel")
    assert (overview["panic"], overview["crashingCpu"]) == (cause, cpu)


@pytest.mark.parametrize("defines, info", [
    ({"FLAGS": 64}, "ffffffff99000000\t[kernel]\nffffffffc0777000\t[dog]\n"),
    ({"TEXT_DELTA": -4096}, "text delta:\t-4096\n"), ({"TEXT_DELTA": 0}, None), ({}, None)])
def test_an_instance_from_the_last_boot_says_where_its_code_was(api, tmp_path, defines, info):
    trace = api.upload(ToyKernel(tmp_path, **defines).vmcore())
    with tarfile.open(fileobj=io.BytesIO(trace.get("/tracing", metadata=True).content)) as tar:
        found = {member.name: tar.extractfile(member).read().decode() for member in tar
                 if member.name.endswith("last_boot_info")}
    assert found == ({"tracing/instances/second/last_boot_info": info} if info else {})


@pytest.mark.parametrize("options", [{}, {"dwarf": 4, "OLD_LOG": 1}])
def test_a_dump_without_kallsyms_waits_for_its_vmlinux(api, tmp_path, options):
    kernel = ToyKernel(tmp_path, **options)
    trace = upload_waiting(api, kernel.vmcore(kallsyms=None))
    request = trace.warnings()["missing-module"]
    assert kernel.build_id in request and RELEASE in request
    assert kernel.build_id in problem(trace.get("/events"), 409)["detail"]
    expect(api.post("/v1/modules", kernel.vmlinux), 201)
    check_whole(trace.refresh(), kernel)


def test_a_vmlinux_that_is_stored_already_stands_in_for_damaged_btf(api, kernel):
    kernel.poke("__start_BTF", b"none")
    expect(api.post("/v1/modules", kernel.vmlinux), 201)
    check_whole(api.upload(kernel.vmcore()), kernel)


def test_without_a_build_id_the_vmlinux_must_fit_the_dump(api, kernel, tmp_path_factory):
    other = ToyKernel(tmp_path_factory.mktemp("other"), OLD_LOG=1)
    trace = upload_waiting(api, kernel.vmcore(kallsyms=None, has_build_id=False))
    expect(api.post("/v1/modules", other.vmlinux, trace=trace.id, systemPath="vmlinux"), 201)
    assert trace.refresh()["state"] == "needs-module"
    assert "another build" in trace.warnings()["missing-module"]
    expect(api.post("/v1/modules", kernel.vmlinux, trace=trace.id, systemPath="vmlinux"), 201)
    check_whole(trace.refresh(), kernel)


def test_a_page_that_was_left_out_costs_only_its_events(api, kernel):
    trace = api.upload(kernel.vmcore(without=kernel.symbols["pages"] + 3 * 4096))
    assert ticks(trace) == kernel.ticks[:6] + kernel.ticks[9:]
    assert "pages of CPU 1 in instance second are missing (1)" in losses(trace)
    assert "left out of the dump" in losses(trace)


def test_a_page_with_an_impossible_length_is_left_out(api, kernel):
    kernel.poke("pages", struct.pack("<Q", 5000), READER * 4096 + 8)
    trace = api.upload(kernel.vmcore())
    assert ticks(trace) == kernel.ticks[3:] and "is damaged" in losses(trace)


def test_a_ring_that_never_reaches_its_commit_page_ends(api, tmp_path):
    trace = api.upload(ToyKernel(tmp_path, head=1, commit=0, AFTER_THIRD=1).vmcore())
    assert ticks(trace) == list(range(9)) and "links are damaged" in losses(trace)


def test_a_module_with_a_damaged_count_gives_no_symbols(api, kernel):
    kernel.poke("module_table", struct.pack("<I", 2**31))
    trace = api.upload(kernel.vmcore())
    assert "symbols of the module 'dog' are missing" in losses(trace)
    assert "[dog]" not in exported(trace.get("/tracing", symbols=True).content)["kallsyms"]


def test_a_list_that_loops_ends(api, tmp_path):
    trace = api.upload(ToyKernel(tmp_path, LAST_FIELD_LINK="&fields[4].link").vmcore())
    assert "the list of ftrace_event_field.link is damaged" in losses(trace)
    assert trace.get("/kernel/log").text == LOG


@pytest.mark.parametrize("size, cause", [(100, "cut short"), (4096, "kernel's own variables")])
def test_a_dump_that_is_cut_before_anything_of_use_is_refused(api, kernel, size, cause):
    assert cause in problem(api.post("/v1/traces", kernel.vmcore()[:size]), 422)["detail"]


def test_what_lies_past_a_cut_is_not_taken_for_zeroes(api, kernel):
    end = 4096 + kernel.symbols["pages"] - kernel.base + 3 * 4096 + 50
    trace = api.upload(kernel.vmcore()[:end])
    assert "the dump is cut short" in losses(trace) and "are missing (2)" in losses(trace)
    assert ticks(trace) == [3, 4, 5, *range(9, 15)]


def test_damage_anywhere_in_the_kernels_structures_is_survived(api, kernel):
    whole, dice = kernel.vmcore(), random.Random(1)
    start, end = 4096, 4096 + kernel.symbols["log_ring"] - kernel.base
    for _ in range(20):
        dump = bytearray(whole)
        for _ in range(8):
            pointer = kernel.base + dice.randrange(0, end - start, 8)
            struct.pack_into("<Q", dump, dice.randrange(start, end, 8),
                             dice.choice([0, 1, 2**64 - 1, pointer, pointer]))
        assert api.upload(bytes(dump)).json("/kernel")["release"] == RELEASE


def test_a_core_file_that_is_not_a_kernels_is_refused(api, kernel):
    reply = api.post("/v1/traces", kernel.vmcore(note=b"OTHERNOTES"))
    assert "VMCOREINFO" in problem(reply, 415)["detail"]


def test_a_real_dump_that_is_cut_gives_what_it_has(api, corpus):
    dump = (corpus / "kernel-dumps/events/vmcore").read_bytes()
    trace = api.upload(dump[:len(dump) * 97 // 100])
    assert "the dump is cut short" in losses(trace)
    assert "sysrq triggered crash" in trace.json("/kernel")["panic"]
