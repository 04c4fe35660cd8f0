"""The text files of a copy of tracefs, as editors and Windows leave them."""

import itertools

import pytest

from kit.ftrace import small_tracefs


def line_ends(*ends):
    return lambda text: b"".join(
        line + end for line, end in zip(text.splitlines(), itertools.cycle(ends)))


CHANGES = {
    "mixed": line_ends(b"\r\n", b"\n"),
    "mixed-the-other-way": line_ends(b"\n", b"\r\n"),
    "twice-converted": line_ends(b"\r\r\n"),
    "cr": line_ends(b"\r"),
    "blanks": line_ends(b"  \n", b"\t\r\n"),
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "all-at-once": lambda text: b"\xef\xbb\xbf" + line_ends(b" \r\n", b"\n")(text).rstrip(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_reads_like_a_clean_copy(api, change):
    def answers():
        trace = api.upload(fs.tar())
        return (trace.json("/events"), trace.json("/kernel"), trace.warnings(),
                trace.get("/tracing", metadata="true", symbols="true").content)

    fs = small_tracefs(symbols={0x1000: "schedule", 0x2000: "idle"}, strings={0x10: "text"})
    fs.comms[8] = "two words"
    fs.extra = {"osrelease": "6.1.0\n", "panic": "Oops", "crashing_cpu": "1\n"}
    clean = answers()
    fs.extra = {path: CHANGES[change](data) for path, data in fs.files().items()
                if "_raw" not in path}
    assert answers() == clean
