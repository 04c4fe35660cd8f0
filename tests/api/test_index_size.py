"""A repository may hold millions of tiny traces."""

import subprocess

import kit


def test_the_index_of_a_tiny_trace_is_small(start_daemon):
    daemon = start_daemon()
    trace = daemon.api.upload(kit.small_bundle())
    assert len(trace.addresses()) == trace["instructions"]
    # With -f, zstd passes on what is not packed.
    contents = [subprocess.check_output(["zstd", "-dcf", path])
                for path in daemon.data.glob("blobs/*/*")]
    indexes = [content for content in contents if content.startswith(b"SQLite format 3")]
    assert len(indexes) == 1 and len(indexes[0]) <= 16 << 10
