"""Blobs are stored in zstd frames, and read as if they were not."""

import contextlib
import random
import subprocess

import pytest

import kit
from kit.client import expect, problem
from kit.folder import blob_path, blob_sizes, digest, edit_catalog, fsck
from kit.perf import of_thread
from kit.s3_proxy import Proxy
from test_operation import metrics

STREAM, RAW = "threads/100.intelpt_trace", "/threads/100/raw"
PSB = b"\x02\x82" * 8
FRAME = 128 << 10


@pytest.fixture(scope="module")
def spread() -> kit.Bundle:
    """A run over many frames, with a PSB at each distance from a frame's end that matters."""
    bundle = kit.small_bundle(20000, psb_period=64)
    # What comes before the first PSB is not decoded, and this does not pack.
    data = bytearray(random.Random(1).randbytes(3 * FRAME))
    segments = bundle.files[STREAM].split(PSB)[1:]
    distances = [0, 1, 8, 15, 16, 17, 20, 40, 255, 256, 257, 272, 273, 300] * 3
    assert len(segments) > len(distances)
    for segment in segments:
        if distances:
            data += bytes((-len(data) - distances.pop()) % FRAME)
        data += PSB + segment
    bundle.files[STREAM] = bytes(data)
    return bundle


def addresses_from(trace: kit.Trace, start: int, count: int = 20) -> list[int]:
    rows = trace.page(start=start, count=count)["instructions"]
    return [int(row["address"], 16) for row in rows]


def test_questions_and_downloads_give_the_plain_content(start_daemon, spread):
    daemon, packets = start_daemon(), spread.files[STREAM]
    trace = daemon.api.upload(spread)
    assert blob_sizes(daemon)[digest(packets)] < len(packets) / 8
    daemon.restart()
    assert trace.addresses() == spread.thread.addresses
    assert trace.get(RAW).content == packets
    assert set(trace.download().files.values()) == set(spread.files.values())
    chance = random.Random(2)
    ranges = [(0, 0), (FRAME - 1, FRAME), (FRAME, 2 * FRAME - 1), (len(packets) - 1,) * 2]
    for first, last in ranges + [sorted(chance.sample(range(len(packets)), 2)) for _ in range(6)]:
        reply = daemon.api.get(trace.path + RAW, headers={"Range": f"bytes={first}-{last}"})
        assert expect(reply, 206).content == packets[first:last + 1]
        assert reply.headers["Content-Range"] == f"bytes {first}-{last}/{len(packets)}"
    expect(daemon.api.post(f"{trace.path}/reindex", wait=True), 200)
    assert trace.refresh()["failure"] is None and trace.addresses() == spread.thread.addresses
    fsck(daemon.data)


@pytest.mark.local_folder
def test_zstd_reads_a_blob_and_an_upload_of_one_stays_what_it_is(start_daemon, spread):
    daemon, packets = start_daemon(), spread.files[STREAM]
    daemon.api.upload(spread)
    packed = blob_path(daemon, digest(packets)).read_bytes()
    assert subprocess.run(["zstd", "-d"], input=packed, capture_output=True,
                          check=True).stdout == packets
    lookalike = kit.small_bundle(200)
    lookalike.files[STREAM] = packed
    trace = daemon.api.upload(lookalike)
    assert blob_path(daemon, digest(packed)).read_bytes() == packed
    assert trace.get(RAW).content == packed
    fsck(daemon.data)


@pytest.mark.local_folder
def test_a_damaged_frame_fails_only_what_needs_it_until_an_upload_repairs_it(start_daemon, spread):
    daemon = start_daemon()
    trace, expected = daemon.api.upload(spread), spread.thread.addresses
    path = blob_path(daemon, digest(spread.files[STREAM]))
    sound = path.read_bytes()
    path.write_bytes(sound[:-100] + bytes([sound[-100] ^ 1]) + sound[-99:])
    daemon.restart()
    assert addresses_from(trace, 0) == expected[:20]
    late = trace.get("/threads/100/instructions", start=len(expected) - 20, count=20)
    assert "is damaged in its frame" in problem(late, 500)["detail"]
    assert trace.download(count=20).files[STREAM] in spread.files[STREAM]
    assert "is damaged in its frame" in problem(trace.get("/bundle", start=20), 500)["detail"]
    assert "is damaged in its frame" in problem(trace.get(RAW), 500)["detail"]
    assert "PT stream" in fsck(daemon.data, status=1)
    daemon.api.upload(spread)
    assert path.read_bytes() == sound and trace.refresh().addresses() == expected


@pytest.mark.local_folder
def test_a_part_of_plain_packets_is_checked_by_their_hash(start_daemon, spread):
    daemon, packets = start_daemon(), spread.files[STREAM]
    trace, path = daemon.api.upload(spread), blob_path(daemon, digest(packets))
    part = trace.download(start=5000, count=5000).files[STREAM]
    path.write_bytes(packets)  # as an earlier version stored it
    daemon.restart()
    assert trace.download(start=5000, count=5000).files[STREAM] == part
    path.write_bytes(bytes([packets[0] ^ 1]) + packets[1:])
    assert "does not match its hash" in problem(trace.get("/bundle", count=1), 500)["detail"]


def test_a_perf_data_is_stored_as_its_bundle_is(start_daemon):
    daemon = start_daemon()
    perf = of_thread(kit.record(kit.demo(), 20000, psb_period=256))
    trace = daemon.api.upload(perf.tar())
    saved, stored = trace.download(), set(blob_sizes(daemon))
    files = set(map(digest, saved.files.values()))
    (known,) = edit_catalog(daemon, "SELECT description, index_file FROM traces")
    assert stored == files | set(known)
    assert trace.get(RAW).content == saved.files[STREAM]


@pytest.mark.local_folder
def test_a_backup_keeps_blobs_packed(start_daemon, spread, tmp_path):
    daemon, copy = start_daemon(), tmp_path / "backup"
    daemon.api.upload(spread)
    for _ in range(2):
        assert not kit.run_command("backup", "--data", daemon.data, copy).returncode
    assert {path.name: path.stat().st_size for path in copy.glob("blobs/*/*")} == blob_sizes(daemon)
    fsck(copy)


def test_a_cold_daemon_fetches_only_the_frames_that_it_needs(start_daemon, postgres, s3, spread):
    place = ["--catalog", postgres.new_database(), "--blobs", s3.new_prefix()]
    name, expected = digest(spread.files[STREAM]), spread.thread.addresses
    with contextlib.closing(Proxy(s3.env)) as proxy:
        record = start_daemon(*place, env=proxy.env).api.upload(spread).record
        cold = start_daemon(*place, env=proxy.env)
        trace = kit.Trace(cold.api, record)
        assert addresses_from(trace, len(expected) - 20) == expected[-20:]
        assert 0 < len(proxy.seen(f"^GET .*{name}")) < 8
        assert not (cold.data / "cache" / name).exists()
        assert metrics(cold.api)["cache_fetched_bytes_total"] < FRAME
        # So does a part, which has most of the frames here.
        assert spread.files[STREAM].endswith(trace.download(start=1).files[STREAM])
        assert not (cold.data / "cache" / name).exists()
        assert metrics(cold.api)["cache_fetched_bytes_total"] < FRAME
        before = len(proxy.seen(f"^GET .*{name}"))
        # One that reads on gets all the rest at once.
        assert trace.addresses() == expected
        assert (cold.data / "cache" / name).exists()
        assert len(proxy.seen(f"^GET .*{name}")) - before < 20
