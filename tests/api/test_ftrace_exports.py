"""trace.dat in and out, /tracing, and who may download a kernel trace."""

import io
import random
import re
import struct
import subprocess
import tarfile
import zlib

import pytest

import kit
from kit.client import expect
from kit.ftrace import Buffer, Tracefs
from test_access import bearer, create
from test_commands import fail, push, succeed

PAGE = 4096
# For each instance and CPU, the numbers of its ticks. A tick happens at that microsecond.
TICKS = {"": [range(0, 6000, 2), [], range(1, 601, 2)], "second": [[], range(7, 300), []]}


class Dat:
    """Writes version 6, from its manual page."""

    def __init__(self, order, long_size):
        self.order, self.long_size = order, long_size
        self.fs = Tracefs({"<": "little", ">": "big"}[order], long_size)
        self.tick = self.fs.define("tick", ["int number"], '"number=%d", REC->number')
        self.format = self.counted("Q", self.tick.text().encode())

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def counted(self, layout, data):
        return self.pack(layout, len(data)) + data

    def option(self, number, data):
        return self.pack("H", number) + self.counted("I", data)

    def page(self, ticks):
        buffer = Buffer(self.fs)
        for tick in ticks:
            buffer.add(tick * 1000, self.tick(7, number=tick))
        return buffer.bytes()

    def metadata(self, system):
        return (b"\x17\x08\x44tracing6\0" + self.pack("BB", self.order == ">", self.long_size)
                + self.pack("I", PAGE)
                + b"header_page\0" + self.counted("Q", self.fs.header_page().encode())
                + b"header_event\0" + self.counted("Q", b"# compressed entry header\n")
                + self.pack("II", 0, 1) + system + b"\0" + self.pack("I", 1)
                + self.format + self.counted("I", b"c0001000 T start\n")
                + self.counted("I", b"") + self.counted("Q", b"7 ticker\n") + self.pack("I", 3))

    def instance(self, before, cpus):
        table, data = b"flyrecord\0", b""
        start = (len(before) // PAGE + 2) * PAGE
        for ticks in cpus:
            pages = b"".join(self.page(ticks[at:at + 200]) for at in range(0, len(ticks), 200))
            table += self.pack("QQ", start + len(data), len(pages))
            data += pages
        return (before + table + self.counted("Q", b"local [mono]\n")).ljust(start, b"\0") + data

    def first_part(self, system, name, second_at):
        options = (self.option(4, b"") + self.option(5, b"Linux box 6.1.0-test arm\0")
                   + self.option(2, b"CPU: 2\noverrun: 5\ncommit overrun: 1\n\0")
                   + self.option(3, self.pack("Q", second_at) + name + b"\0")
                   + self.option(2, b"\nBuffer: " + name + b"\n\n\0")
                   + self.option(2, b"CPU: 1\noverrun: 9\n\0"))
        return self.instance(self.metadata(system) + b"options  \0" + options + b"\0\0", TICKS[""])


def trace_dat(order="<", long_size=8, system=b"demo", name=b"second"):
    dat = Dat(order, long_size)
    first = dat.first_part(system, name, len(dat.first_part(system, name, 0)))
    return dat.instance(first, TICKS["second"])


def version_7_with_zlib(order):
    """Debian's trace-cmd writes neither zlib nor a sound big-endian file. It has CPU 5."""
    dat = Dat(order, 8)

    def block(data):
        return dat.pack("II", len(zlib.compress(data)), len(data)) + zlib.compress(data)

    def section(number, flags, data):
        return dat.pack("HHI", number, flags, 0) + dat.counted("Q", data)

    head = b"\x17\x08\x44tracing7\0" + dat.pack("BBI", order == ">", 8, PAGE) + b"zlib\0\0"
    at, chunks = len(head) + 8, dat.pack("I", 1) + block(dat.page(range(9)))
    events = section(3, 1, chunks)
    formats = section(17, 1, block(dat.pack("I", 1) + dat.format))
    buffer = dat.pack("Q", at) + b"\0local\0" + dat.pack("IIIQQ", PAGE, 1, 5, at + 16, len(chunks))
    options = (dat.option(17, dat.pack("Q", at + len(events))) + dat.option(3, buffer)
               + dat.option(0, dat.pack("Q", 0)))
    return (head + dat.pack("Q", at + len(events + formats)) + events + formats
            + section(0, 0, options))


def converted(tmp_path, data, compression):
    """As version 7, by trace-cmd."""
    (tmp_path / "in.dat").write_bytes(data)
    subprocess.run(["trace-cmd", "convert", "-i", tmp_path / "in.dat", "-o", tmp_path / "out.dat",
                    "--file-version", "7", "--compression", compression],
                   check=True, capture_output=True)
    return (tmp_path / "out.dat").read_bytes()


def report(tmp_path, data, *flags):
    """trace-cmd 3.1.6 looks for an instance's clock in unset memory, so its addresses are fixed."""
    (tmp_path / "report.dat").write_bytes(data)
    return subprocess.run(["setarch", "--addr-no-randomize", "trace-cmd", "report", *flags,
                           "-i", tmp_path / "report.dat"], check=True, capture_output=True).stdout


def fetch(trace, route, **query):
    return expect(trace.get(route, **query), 200).content


def names(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return set(tar.getnames())


def ticks_of(trace, instance=""):
    events = trace.json("/events", instance=instance, count=10000)["events"]
    return [(int(event["timeNs"]) / 1000, event["cpu"]) for event in events]


def check_ticks(trace):
    for name, cpus in TICKS.items():
        assert ticks_of(trace, name) == sorted(
            (tick, cpu) for cpu, ticks in enumerate(cpus) for tick in ticks)
    kernel = trace.json("/kernel")
    assert kernel["release"] == "6.1.0-test"
    assert [instance["overruns"] for instance in kernel["instances"]] == [5, 9]
    last, = trace.json("/events", start=-1)["events"]
    assert (last["comm"], last["name"], last["fields"]) == ("ticker", "tick", {"number": 5998})
    assert (trace["kind"], trace["warnings"]) == ("ftrace", [])


@pytest.mark.parametrize("order, long_size", [("<", 8), ("<", 4), (">", 8), (">", 4)])
def test_version_6_is_read_and_comes_back_in_every_form(api, tmp_path, order, long_size):
    data = trace_dat(order, long_size)
    trace = api.upload(data)
    check_ticks(trace)
    exported = fetch(trace, "/tracing", format="trace.dat")
    assert report(tmp_path, exported) == report(tmp_path, data)
    assert report(tmp_path, exported).count(b"second:") == len(TICKS["second"][1])
    for body in (exported, fetch(trace, "/tracing", metadata=True, symbols=True),
                 fetch(trace, "/bundle", format="zip")):
        check_ticks(api.upload(body))


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_version_7_is_read(api, tmp_path, compression):
    check_ticks(api.upload(converted(tmp_path, trace_dat(), compression)))


@pytest.mark.parametrize("order", "<>")
def test_version_7_is_read_with_zlib_in_either_byte_order(api, order):
    assert ticks_of(api.upload(version_7_with_zlib(order))) == [(tick, 5) for tick in range(9)]


@pytest.mark.parametrize("options", [
    {1: b"0x5f5e100123456\0"}, {7: b"5000000123\0"}, {1: b"0x100\0", 7: b"-999\0"},
    {14: struct.pack("<IIQ", 715827883, 31, 500), 7: b"77\0"}],
    ids=["date", "ts-offset", "both", "tsc2nsec"])
def test_times_are_corrected_as_by_trace_cmd(api, tmp_path, options):
    def reported(data):
        lines = report(tmp_path, data, "-t").decode()
        return [int(s + ns) for s, ns in re.findall(r" (\d+)\.(\d{9}): tick", lines)]

    def times(trace):
        return [int(event["timeNs"]) for event in trace.json("/events")["events"]]

    dat = Dat("<", 8)
    packed = b"".join(dat.option(*option) for option in {4: b"", **options}.items())
    data = dat.instance(dat.metadata(b"demo") + b"options  \0" + packed + b"\0\0",
                        [range(1, 9, 2), [], range(2, 9, 2)])
    want, trace = reported(data), api.upload(data)
    assert len(want) == 8 and want[0] != 1000
    assert times(trace) == want and not trace["warnings"]
    assert trace.json("/events", time=want[3])["start"] == 3
    assert reported(fetch(trace, "/tracing", format="trace.dat")) == want
    assert times(api.upload(fetch(trace, "/bundle"))) == want


def test_a_cut_file_keeps_its_whole_pages(api):
    trace = api.upload(trace_dat()[:5 * PAGE + 100])
    assert "cut short" in trace.warnings()["truncated"]
    assert ticks_of(trace) == [(tick, 0) for tick in TICKS[""][0][:600]]


def test_a_damaged_chunk_costs_only_its_own_events(api, tmp_path):
    data = converted(tmp_path, trace_dat(), "zstd")
    chunk = data.index(struct.pack("<I", 10 * PAGE) + b"\x28\xb5\x2f\xfd") + 4
    trace = api.upload(data[:chunk] + b"\0" + data[chunk + 1:])
    assert "truncated" in trace.warnings()
    assert [tick for tick, cpu in ticks_of(trace) if cpu == 0] == list(TICKS[""][0][2000:])


def test_a_file_that_is_cut_before_its_events_is_refused(api, tmp_path):
    v6, v7 = trace_dat(), converted(tmp_path, trace_dat(), "zstd")
    chance = random.Random(1)
    for body in [v6[:chance.randrange(10, 1000)] for _ in range(8)] + [v6[:PAGE], v7[:PAGE]]:
        assert "cut short" in kit.problem(api.post("/v1/traces", body), 422)["detail"]


@pytest.mark.parametrize("old, new, cause", [
    (b"tracing6", b"tracing8", "version '8'"),
    (b"flyrecord", b"latency  ", "latency tracer"),
    (b"\x08\x00\x10\0\0header", b"\x08\x01\x10\0\0header", "page size"),
])
def test_what_cannot_be_read_is_named(api, old, new, cause):
    reply = api.post("/v1/traces", trace_dat().replace(old, new))
    assert cause in kit.problem(reply, 422)["detail"]


def test_the_folder_holds_what_was_asked_for(api):
    trace = api.upload(trace_dat())
    pages = {f"tracing/{instance}per_cpu/cpu{cpu}/trace_pipe_raw"
             for instance in ("", "instances/second/") for cpu in range(3)}
    assert names(fetch(trace, "/tracing")) == pages
    assert names(fetch(trace, "/tracing", symbols=True)) == pages | {"tracing/kallsyms"}
    described = names(fetch(trace, "/tracing", metadata=True))
    assert "tracing/kallsyms" not in described
    assert described > {"tracing/events/demo/tick/format", "tracing/events/header_page",
                        "tracing/saved_cmdlines", "tracing/per_cpu/cpu0/stats"}
    assert trace.get("/tracing", format="trace.dat").headers["Content-Disposition"].endswith(
        '.dat"')


def test_names_from_a_recording_stay_inside_the_folder(api):
    trace = api.upload(trace_dat(system=b"..", name=b"../../x"))
    paths = names(fetch(trace, "/tracing", metadata=True))
    assert not any(".." in path.split("/") for path in paths)
    assert len(api.upload(fetch(trace, "/bundle")).json("/kernel")["instances"]) == 2


def test_a_pt_trace_has_no_flight_recorder(trace):
    assert 400 <= trace.get("/tracing").status_code < 500


def test_the_commands_take_a_file_and_a_folder(daemon, tmp_path):
    (tmp_path / "trace.dat").write_bytes(trace_dat())
    trace = push(daemon, tmp_path / "trace.dat")
    pulled = succeed("pull", trace.id, tmp_path / "out", "--server", daemon.url).stdout.strip()
    assert pulled == str(tmp_path / "out/tracing")
    for path in (tmp_path / "trace.dat", tmp_path / "out", pulled):
        assert "a valid kernel trace" in succeed("validate", path).stdout
        check_ticks(push(daemon, path))
    assert "kernel dump" in fail(2, "push", "--extract", tmp_path / "trace.dat", "-s", daemon.url)


@pytest.mark.parametrize("name, events", [
    ("arm-bprint-v6", 525), ("arm-sched-v6", 59176), ("stacks-v7", 41400)])
def test_public_files_are_exported_as_trace_cmd_reads_them(api, corpus, tmp_path, name, events):
    packed = corpus / f"public/{name}.dat.zst"
    trace = api.upload(packed.read_bytes())
    assert trace.json("/events", count=1)["total"] == events
    original = subprocess.run(["zstd", "-dc", packed], check=True, capture_output=True).stdout
    exported = fetch(trace, "/tracing", format="trace.dat")
    assert report(tmp_path, exported) == report(tmp_path, original)


def test_extract_sends_all_that_the_kernel_routes_show(daemon, corpus):
    vmcore = corpus / "kernel-dumps/events/vmcore"
    whole = succeed("push", vmcore, "--server", daemon.url)
    assert whole.stderr.count("--extract") == 1
    part = succeed("push", "--extract", vmcore, "--server", daemon.url)
    assert re.search(r"[\d.]+ [KM]iB of the dump's [\d.]+ MiB", part.stderr)
    dump, extract = (kit.Trace(daemon.api, {"id": result.stdout.strip().rsplit("/")[-1]}).refresh()
                     for result in (whole, part))
    assert (dump["kind"], extract["kind"]) == ("kernel-dump", "ftrace")
    again = daemon.api.upload(fetch(dump, "/tracing", metadata=True, symbols=True))
    for route, query in (("/kernel", {}), ("/kernel/log", {}), ("/events", {"format": "text"}),
                         ("/events", {"instance": "live", "count": 1000})):
        assert fetch(dump, route, **query) == fetch(extract, route, **query)
        assert fetch(dump, route, **query) == fetch(again, route, **query)


def test_a_core_file_is_not_taken_for_a_module(api):
    """Any reader could download it then."""
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHI28xH10x", 4, 62, 1, 64)
    assert "/v1/traces" in kit.problem(api.post("/v1/modules", header), 422)["detail"]


def test_only_an_admin_downloads_a_dump(start_daemon, corpus, tmp_path):
    daemon = start_daemon()
    vmcore = (corpus / "kernel-dumps/function_graph/vmcore").read_bytes()
    dump, recording = daemon.api.upload(vmcore), daemon.api.upload(trace_dat())
    reader, admin = (create(daemon.data, scope, scope) for scope in ("read", "admin"))
    refusal = dump.get("/bundle", headers=bearer(reader))
    assert "/tracing" in kit.problem(refusal, 403)["detail"]
    assert 'scope="admin"' in refusal.headers["WWW-Authenticate"]
    assert "admin" in fail(1, "pull", dump.id, tmp_path / "no", "-s", daemon.url, "--token", reader)
    for route in ("/cpus/0/raw", "/threads/0/raw"):
        assert 400 <= dump.get(route, headers=bearer(reader)).status_code < 500
    fetch(dump, "/tracing", headers=bearer(reader))
    fetch(recording, "/bundle", headers=bearer(reader))
    pulled = succeed("pull", dump.id, tmp_path / "yes", "-s", daemon.url, "--token", admin).stdout
    assert pulled.strip() == str(tmp_path / "yes/vmcore")
    assert (tmp_path / "yes/vmcore").read_bytes() == vmcore
