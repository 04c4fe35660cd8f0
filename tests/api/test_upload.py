"""Bundles are taken however people pack, spell and send them."""

import json
import subprocess

import pytest

import kit

PACKETS = "threads/100.intelpt_trace"

FORMATS = {
    "tar": kit.tar,
    "tar.gz": lambda files: kit.tar(files, "gz"),
    "tar.xz": lambda files: kit.tar(files, "xz"),
    "tar.zst": lambda files: kit.tar(files, "zst"),
    "zip": kit.zip_archive,
}


@pytest.fixture
def bundle(request):
    """With a program of its own, so that no module stored earlier can stand in for it."""
    return kit.small_bundle(300, mark=request.node.nodeid.encode().hex())


def assert_whole(trace, bundle, warnings=()):
    assert [warning["code"] for warning in trace["warnings"]] == list(warnings)
    assert trace.addresses() == bundle.thread.addresses


def process(bundle):
    return bundle.description["processes"][0]


def module(bundle):
    return process(bundle)["modules"][0]


@pytest.mark.parametrize("form", FORMATS)
def test_an_archive_is_recognised_by_its_content(api, bundle, form):
    body = FORMATS[form](bundle.entries())
    assert_whole(api.upload(body, headers={"Content-Type": "text/plain"}), bundle)
    assert_whole(api.upload(files={"anything": ("wrong.txt", body)}), bundle)


@pytest.mark.parametrize("form", FORMATS)
def test_an_archive_that_was_cut_short_is_refused(api, bundle, form):
    body = FORMATS[form](bundle.entries())
    kit.problem(api.post("/v1/traces", body[:len(body) // 2]), 422)


def test_a_gzip_checksum_is_verified(api, bundle):
    body = bytearray(bundle.tar("gz"))
    body[-8] ^= 1
    kit.problem(api.post("/v1/traces", bytes(body)), 422)


def test_an_unknown_format_is_refused_with_the_known_ones(api):
    assert "tar" in kit.problem(api.post("/v1/traces", b"Dear diary,\n" * 100), 415)["detail"]


def test_an_archive_without_a_description_is_refused(api, bundle):
    assert "trace.json" in kit.problem(api.post("/v1/traces", kit.tar(bundle.files)), 422)["detail"]


@pytest.mark.parametrize("arguments", [
    "--data-binary @all.tar.gz",
    "-F bundle=@all.tar.gz",
    f"-F a=@trace.json -F b=@{PACKETS} -F c=@modules/demo",
    "-T - -X POST",
])
def test_plain_curl_works(api, bundle, tmp_path, arguments):
    bundle.write(tmp_path)
    (tmp_path / "all.tar.gz").write_bytes(bundle.tar("gz"))
    reply = subprocess.run(
        ["curl", "-q", "--silent", "--fail", "--noproxy", "*", *arguments.split(),
         f"{api.url}/v1/traces?wait=true"],
        input=bundle.tar("gz"), stdout=subprocess.PIPE, cwd=tmp_path, check=True, timeout=60)
    assert_whole(kit.Trace(api, json.loads(reply.stdout)), bundle)


def test_an_upload_is_not_held_in_memory(start_daemon, bundle):
    def peak_mib():
        with open(f"/proc/{daemon.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024

    daemon = start_daemon(env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    daemon.api.upload(bundle)
    before = peak_mib()
    bundle.files["build.log"] = bytes(64 << 20)
    assert_whole(daemon.api.upload(bundle), bundle)
    assert peak_mib() - before < 24


@pytest.mark.parametrize("prefix, name", [
    ("./", "trace.json"), ("artifacts/run 7/trâce/", "trace.json"), ("", "crash-0413.json"),
    ("out/", "description")])
def test_the_description_is_found_at_any_depth_under_any_name(api, bundle, prefix, name):
    clutter = {"package.json": b'{"name": "shop", "type": "module"}', "README": b"hello",
               "__MACOSX/._trace.json": b"\0\5\x16\7"}
    files = {**clutter, **dict(reversed(bundle.entries(prefix, name).items()))}
    assert_whole(api.upload(kit.zip_archive(files)), bundle)


def test_one_of_several_descriptions_must_be_picked(api, bundle):
    other = kit.small_bundle(50)
    body = kit.tar({**bundle.entries("a/"), **other.entries("b/")})
    refusal = json.dumps(kit.problem(api.post("/v1/traces", body), 422))
    assert "a/trace.json" in refusal and "b/trace.json" in refusal
    assert_whole(api.upload(body, description="a/trace.json"), bundle)
    assert_whole(api.upload(body, description="b/trace.json"), other)


@pytest.mark.parametrize("written, stored", [
    pytest.param("../data/", "data/", id="sibling"),
    pytest.param("/home/ci/out/", "run/", id="absolute"),
    pytest.param("./x/../", "run/", id="dots"),
    pytest.param("../../../../", "elsewhere/", id="above-the-top"),
])
def test_paths_are_resolved_inside_the_upload(api, bundle, written, stored):
    process(bundle)["threads"][0]["iptTrace"] = written + PACKETS
    module(bundle)["file"] = written + "modules/demo"
    files = {stored + path: data for path, data in bundle.files.items()}
    assert_whole(api.upload(kit.tar({"run/trace.json": bundle.text(), **files})), bundle,
                 ["file-found-elsewhere"] if stored == "elsewhere/" else [])


def test_the_longest_tail_of_a_path_wins(api, bundle):
    process(bundle)["threads"][0]["iptTrace"] = "/home/ci/" + PACKETS
    bundle.files["old/100.intelpt_trace"] = kit.small_bundle(50).files[PACKETS]
    assert_whole(api.upload(bundle), bundle)


def test_a_module_without_a_copy_is_found_by_its_system_path(api, bundle):
    del module(bundle)["file"]
    assert_whole(api.upload(bundle), bundle)


def test_no_path_is_opened_on_the_server(api, bundle, tmp_path):
    bundle.write(tmp_path)
    on_server = str(tmp_path / "modules/demo")
    module(bundle).update(file=on_server, systemPath=on_server)
    del bundle.files["modules/demo"]
    trace = api.upload(bundle)
    assert trace["instructions"] == 0 and "missing-module" in trace.warnings()

    process(bundle)["threads"][0]["iptTrace"] = str(tmp_path / PACKETS)
    del bundle.files[PACKETS]
    kit.problem(api.post("/v1/traces", bundle), 422)


@pytest.mark.parametrize("spelling", [
    0x400000, "4194304", "0x400000", "0X0000000000400000", "0o20000000", bin(0x400000)])
def test_every_spelling_of_an_address(api, bundle, spelling):
    module(bundle)["loadAddress"] = spelling
    assert_whole(api.upload(bundle), bundle)


@pytest.mark.parametrize("spell", [int, str, hex])
def test_numbers_keep_all_64_bits(api, spell):
    thread = kit.record(kit.kernel().at(0xffffffff9b200000), 100, tid=0, timed=True)
    bundle = kit.kernel_bundle(thread)
    bundle.description["kernel"]["loadAddress"] = spell(0xffffffff9b200000)
    bundle.description["tscPerfZeroConversion"]["timeZero"] = spell(kit.Clock.ZERO)
    first, = api.upload(bundle).page(0, count=1, fields="address,timeNs")["instructions"]
    assert first == {"address": hex(thread.addresses[0]),
                     "timeNs": str(kit.Clock.nanoseconds(thread.times[0]))}


@pytest.mark.parametrize("spell", [
    pytest.param(str.lower, id="lower-case"),
    pytest.param(lambda uuid: bytes.fromhex(uuid).hex("-", 2), id="dashes"),
    pytest.param(lambda uuid: None, id="null"),
])
def test_every_spelling_of_a_uuid(api, bundle, spell):
    module(bundle)["uuid"] = spell(module(bundle)["uuid"])
    assert_whole(api.upload(bundle), bundle)


def test_a_description_saved_on_windows_with_nulls_and_unknown_keys(api, bundle):
    bundle.description.update(cpus=None, kernel=None, tscPerfZeroConversion=None, note=[1])
    text = b"\xef\xbb\xbf" + bundle.text().replace(b"\n", b"\r\n")
    assert_whole(api.upload(kit.tar({"trace.json": text, **bundle.files})), bundle)


def test_the_schema_of_lldb_14(api, bundle):
    description = bundle.description
    description["trace"] = {"type": description.pop("type"),
                            "cpuInfo": {**description.pop("cpuInfo"), "vendor": "intel"}}
    process(bundle)["threads"] = [{"tid": 100, "traceFile": "/tmp/saved/100.trace"}]
    bundle.files["100.trace"] = bundle.files.pop(PACKETS)
    assert_whole(api.upload(bundle), bundle)


def test_without_wait_the_trace_is_indexed_in_the_background(api, bundle):
    reply = api.post("/v1/traces", bundle)
    assert reply.status_code == 201
    trace = kit.Trace(api, reply.json())
    assert reply.headers["Location"].endswith(trace.path)
    assert trace["state"] in ("indexing", "ready")
    assert_whole(trace.refresh(), bundle)


def test_an_acknowledged_upload_survives_a_kill_and_is_indexed_after_it(start_daemon, bundle):
    daemon = start_daemon()
    bundle.files[PACKETS] *= 5000
    trace = daemon.api.upload(bundle, wait=False)
    daemon.kill()
    daemon.start()
    assert (trace.refresh()["state"], trace["instructions"]) == ("ready", 300 * 5000)
