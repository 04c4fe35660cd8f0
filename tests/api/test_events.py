"""Uploads of ftrace recordings, and their /events and /kernel."""

import gzip
import random
import re

import pytest

import kit
from kit.ftrace import Tracefs, small_tracefs


def events(trace, **query):
    return trace.json("/events", **{"count": 100000, **query})["events"]


def numbers(trace, **query):
    return [event["fields"]["n"] for event in events(trace, **query)]


@pytest.fixture(scope="module")
def busy(shared_daemon):
    """Several chunks of events, and (time, cpu, n, pid, name) of each in the kernel's order."""
    chance, fs, truth = random.Random(8), Tracefs(), []
    formats = [fs.define("common", ["int n"]), fs.define("long", ["int n", "char pad[200]"]),
               fs.define("rare", ["int n"], system="other")]
    for cpu in 0, 1, 2, 10:
        time = 0
        for n in range(7000):
            time += chance.choices([0, 1, 100, 1 << 28], [20, 40, 40, 0.1])[0]
            form = chance.choices(formats, [95, 5, 0.02])[0]
            pid = 99 if cpu == 1 and n in (5, 6990) else chance.randrange(4)
            if chance.random() < 0.02:
                fs.buffer(cpu).discard()
            fs.buffer(cpu).add(time + 1, form(pid, n=n), absolute=chance.random() < 0.02)
            truth.append((time + 1, cpu, n, pid, form.name))
    return shared_daemon.api.upload(fs.tar()), sorted(truth)


def as_truth(event):
    return int(event["timeNs"]), event["cpu"], event["fields"]["n"], event["pid"], event["name"]


@pytest.mark.parametrize("query, passes", [
    ({}, lambda cpu, pid, name: True),
    ({"cpu": "0,2-7"}, lambda cpu, pid, name: cpu in (0, 2)),
    ({"cpu": "3-9"}, lambda cpu, pid, name: False),
    ({"cpu": " 0, 2 - 7"}, lambda cpu, pid, name: cpu in (0, 2)),
    ({"name": "other, test/l*"}, lambda cpu, pid, name: name != "common"),
    ({"pid": 99}, lambda cpu, pid, name: pid == 99),
    ({"name": "other:*"}, lambda cpu, pid, name: name == "rare"),
    ({"name": "rare,test:long", "cpu": 10, "pid": "0,3"},
     lambda cpu, pid, name: name != "common" and cpu == 10 and pid in (0, 3)),
])
def test_any_page_of_any_filter_is_a_slice_of_the_merged_events(busy, query, passes):
    trace, truth = busy
    positions = [at for at, (_, cpu, _, pid, name) in enumerate(truth) if passes(cpu, pid, name)]
    want = [truth[at] for at in positions]
    assert list(map(as_truth, events(trace, **query))) == want
    chance = random.Random(1)
    for start in [-3, -99999, 8191, 8192, 99999, *(chance.randint(0, len(want)) for _ in range(8))]:
        page = trace.json("/events", start=start, count=5, **query)
        first = slice(start, None).indices(len(want))[0]
        assert (page["total"], page["start"]) == (len(want), first)
        assert page["next"] == (first + 5 if first + 5 < len(want) else None)
        assert list(map(as_truth, page["events"])) == want[first:first + 5]
        assert [(event["index"], event["position"]) for event in page["events"]] \
            == list(enumerate(positions))[first:first + 5]
    for time in [0, 1 << 63, *(chance.choice(truth)[0] for _ in range(8))]:
        assert trace.json("/events", time=time, count=0, **query)["start"] \
            == sum(each[0] < time for each in want)
        assert list(map(as_truth, events(trace, until=time, start=-3, **query))) \
            == [each for each in want if each[0] < time][-3:]


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("long_size, page_size", [(4, 4096), (8, 4096), (8, 65536)])
def test_fields_have_their_types_on_any_machine(api, order, long_size, page_size):
    fs = Tracefs(order, long_size, page_size, comms={7: "init"})
    form = fs.define("all", [
        "s8 small", "u32 word", "s64 below", "u64 wide", "void * at", "char comm[4]",
        "u16 ports[2]", "__data_loc char[] path", "__rel_loc char[] near", "__data_loc u8[] key",
    ], '"%u", REC->word')
    fs.buffer(3).add((1 << 60) + 5, form(7, small=-2, word=0xffffffff, below=-5, wide=2**64 - 1,
                                         at=0xc0001000, comm=b"full", ports=[80, 443], path="/a b",
                                         near="x", key=[1, 255]), absolute=True)
    event, = events(api.upload(fs.tar()))
    assert event["fields"] == {
        "small": -2, "word": 0xffffffff, "below": "-5", "wide": str(2**64 - 1), "at": "0xc0001000",
        "comm": "full", "ports": [80, 443], "path": "/a b", "near": "x", "key": [1, 255]}
    assert [event[key] for key in ("timeNs", "cpu", "pid", "comm", "system", "name")] \
        == [str((1 << 60) + 5), 3, 7, "init", "test", "all"]
    assert event["text"].endswith("4294967295")


def test_instances_overruns_and_lost_events(api):
    fs = small_tracefs()
    fs.extra["osrelease"] = "6.1.0-test\n"
    fs.buffer(1).overruns = 40
    side = fs.buffer(0, "side")
    for n, lost in enumerate([None, 12, True]):
        side.new_page(n, lost)
        side.add(n, fs.formats[0](n=n))
    trace = api.upload(fs.tar())
    assert [trace[key] for key in ("kind", "name", "events", "instructions", "warnings")] \
        == ["ftrace", "ftrace 6.1.0-test", 13, None, []]
    kernel = trace.json("/kernel")
    assert (kernel["release"], kernel["panic"], kernel["crashingCpu"]) == ("6.1.0-test", None, None)
    assert [[each[key] for key in ("name", "tracer", "clock", "events", "overruns")]
            for each in kernel["instances"]] == [["", "nop", "local", 10, 40],
                                                 ["side", "nop", "local", 3, 12]]
    assert [event["lostBefore"] for event in events(trace, instance="side")] == [0, 12, None]
    assert "/kernel" in kit.problem(trace.get("/events", instance="absent"), 404)["detail"]


@pytest.mark.parametrize("top", ["", "./", "a/b/tracing/", "instances/"])
def test_the_folder_may_have_any_name(api, top):
    assert numbers(api.upload(gzip.compress(small_tracefs().tar(top)))) == list(range(10))


def test_the_folder_may_come_as_a_form(api):
    files = [("file", (path, data)) for path, data in small_tracefs().files().items()]
    assert numbers(api.upload(files=files)) == list(range(10))


@pytest.mark.parametrize("damage", [
    b"\0\0\0\0\xff\xff\xff\xff",  # a long record past the page
    b"\0\0\0\0\0\0\0\0",  # one without a length
    b"\x3d\0\0\0\xfc\xff\xff\xff",  # padding that would lead back to itself
])
def test_damage_costs_only_the_rest_of_its_page(api, damage):
    fs = small_tracefs()
    buffer = fs.buffer(0)
    buffer.raw(damage)
    buffer.add(20_000_000, fs.formats[0](n=10))
    buffer.new_page(30_000_000)
    buffer.add(30_000_000, fs.formats[0](n=11))
    trace = api.upload(fs.tar())
    assert numbers(trace) == [*range(10), 11]
    assert list(trace.warnings()) == ["damaged-pages"]


@pytest.mark.parametrize("change", [
    lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text, bytes.rstrip],
    ids=["crlf", "bom", "no-final-newline"])
def test_text_files_may_have_been_through_windows(api, change):
    fs = small_tracefs()
    want = api.upload(fs.tar()).get("/events", format="text").text
    fs.extra = {path: change(data) for path, data in fs.files().items() if "_raw" not in path}
    trace = api.upload(fs.tar())
    assert trace.get("/events", format="text").text == want
    assert trace.json("/kernel")["instances"][0]["clock"] == "local"


def test_a_cut_buffer_and_missing_formats_are_warnings(api):
    fs = small_tracefs()
    fs.extra = {"per_cpu/cpu1/trace_pipe_raw": fs.buffer(1).bytes()[:50],
                "events/test/tick/format": None, "events/header_page": None}
    trace = api.upload(fs.tar())
    assert set(trace.warnings()) == {"cut-buffer", "missing-formats"}
    assert [(event["name"], event["fields"]) for event in events(trace)] == [(None, {})] * 5


@pytest.mark.parametrize("extra, cause", [
    ({"events/header_page": "nonsense"}, "header_page"),
    ({f"per_cpu/cpu{n}/trace_pipe_raw": b"text" * 1024 for n in (0, 1)}, "ring-buffer pages"),
    ({"per_cpu/cpu01/trace_pipe_raw": b""}, "repeats a CPU"),
    ({"copy/per_cpu/cpu0/trace_pipe_raw": b""}, '"tracing/copy/", "tracing/"'),
    ({"time_correction": "1 64 0"}, "time_correction"),
    ({"buffer_subbuf_size_kb": "3\n"}, "buffer_subbuf_size_kb"),
])
def test_a_folder_that_cannot_be_read_is_refused(api, extra, cause):
    fs = small_tracefs()
    fs.extra = extra
    assert cause in kit.problem(api.post("/v1/traces", fs.tar()), 422)["detail"]


@pytest.mark.parametrize("start", [b"KDUMP   ", b"\x17\x08\x44tracing6\0"])
def test_a_file_that_only_begins_well_is_refused(api, start):
    kit.problem(api.post("/v1/traces", start + b"\xff" * 9000), 422)


@pytest.mark.parametrize("query", [{"cpu": "3-1"}, {"cpu": "0,"}, {"pid": "x"}, {"time": "1.5"},
                                   {"cpu": "0 1"}, {"name": "rare,comon"}, {"name": "test:rare"},
                                   {"until": "x"}, {"time": 1, "start": 1}, {"count": 100001}])
def test_bad_parameters(busy, query):
    assert next(iter(query)) in kit.problem(busy[0].get("/events", **query), 400)["detail"]


def test_a_route_of_the_other_kind_says_so(busy, trace):
    ftrace = busy[0]
    for reply in [*map(ftrace.get, ["/threads", "/threads/main/stack", "/profile", "/cpus/0/raw"]),
                  trace.get("/diff", against=ftrace.id)]:
        assert "Intel PT" in kit.problem(reply, 404)["detail"]
    for route in "/events", "/kernel", "/kernel/log":
        assert "ftrace" in kit.problem(trace.get(route), 404)["detail"]


@pytest.mark.parametrize("name", ["events", "function", "go"])
def test_real_buffers_merge_as_the_kernel_merged_them(api, corpus, name):
    folder = corpus / "kernel-dumps" / name
    want = re.findall(r"^ *.*?-(\d+) +\[(\d+)\] \S+ +(\d+)\.(\d+): ",
                      (folder / "truth/trace").read_text(), re.M)
    trace = api.upload((folder / "tracefs.tar.zst").read_bytes())
    assert [(event["pid"], event["cpu"], (int(event["timeNs"]) + 500) // 1000)
            for event in events(trace)] \
        == [(int(pid), int(cpu), int(s + us)) for pid, cpu, s, us in want]
    assert want and not trace["warnings"]


def test_push_a_folder_and_show_it(api, tmp_path):
    for path, data in small_tracefs().files().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    pushed = kit.run_command("push", tmp_path, "--wait", "--server", api.url, check=True)
    shown = kit.run_command("show", pushed.stdout.strip(), check=True).stdout
    assert "10 events" in shown and "PT data" not in shown
    assert shown.splitlines()[-1].split() == "init-7 [001] 0.010000: tick: n=9 who=me".split()
