"""A command's output: how it is kept, what is left out of it, and /output."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

import kit
from kit import run_command
from kit.client import expect, problem
from kit.daemon import environment
from test_record import finish, job, record, recording, saved, uploaded

__all__ = ["job"]  # a fixture

MIB = 1 << 20
backends = pytest.mark.parametrize("backend", ["translator", "emulator"])


@pytest.fixture(scope="module")
def writer(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("writer") / "writer"
    source = Path(__file__).parent / "programs/writer.c"
    subprocess.run(["cc", "-g", "-w", "-static", "-pthread", source, "-o", path], check=True)
    return path


def pushed(api: kit.Client, *arguments: object, **options: object) -> tuple[str, kit.Trace]:
    """The command's standard output, and its trace."""
    result = record("--push", api.url, *arguments, **options)
    return result.stdout, uploaded(api, result.stderr)


def text(trace: kit.Trace, stream: str = "") -> bytes:
    return expect(trace.get("/output?format=text" + (stream and f"&stream={stream}")), 200).content


def pieces(trace: kit.Trace) -> list[dict]:
    return trace.json("/output")["pieces"]


@backends
def test_a_write_has_its_stream_thread_and_instruction(api, writer, backend):
    stdout, trace = pushed(api, "--backend", backend, writer, "threads")
    assert stdout == "one\nthree\n"
    assert text(trace) == b"one\ntwo\nthree\n" and text(trace, stream="stderr") == b"two\n"
    found = pieces(trace)
    assert [piece["stream"] for piece in found] == ["stdout", "stderr", "stdout"]
    for piece, function in zip(found, ["first", "second", "third"]):
        row, = trace.page(piece["tid"], start=piece["index"], count=1)["instructions"]
        frames = trace.json(f"/threads/{piece['tid']}/stack", at=piece["index"])["frames"]
        assert row["text"] == "syscall" and function in [frame["function"] for frame in frames]
    page = trace.json("/output", limit=2)
    assert page["pieces"] + trace.json("/output", cursor=page["nextCursor"])["pieces"] == found


def test_a_write_from_before_the_traces_start_has_no_instruction(api, writer):
    trace = pushed(api, "--backend", "translator", "--buffer-size", "8K", writer, "threads")[1]
    assert [piece["index"] is None for piece in pieces(trace)] == [True, False, False]


@backends
def test_every_way_to_write_counts(api, writer, backend):
    Path("file").write_text("sent\nspilt\n")
    stdout, trace = pushed(api, "--backend", backend, writer, "calls", "file")
    assert stdout == "vector\ncopy\nreopened\nsent\nspilt\ngone\n"
    assert text(trace).decode() == stdout.replace(
        "gone", "[tracedepot: 5 bytes of stdout are left out]")


def test_only_what_reaches_the_commands_streams_counts(api):
    script = "echo a | cat; echo b >/dev/null; echo c >file; x=$(echo d); echo e >&2"
    with recording("--push", api.url, "--backend", "translator", "sh", "-c",
                   f"exec 3>&1; {script}; echo f >&3") as process:
        trace = uploaded(api, finish(process))
    assert [(piece["stream"], piece["text"]) for piece in pieces(trace)] == [
        ("stdout", "a\n"), ("stderr", "e\n"), ("stdout", "f\n")]


def test_a_collection_keeps_what_goes_to_its_own_null(start_daemon):
    api = start_daemon("--allow-collect").api

    def collected(**members: object) -> kit.Trace:
        body = {"command": ["sh", "-c", "echo a; echo b >/dev/null; echo c >&2"], **members}
        reply = expect(api.post("/v1/collections", json=body, wait=True), 201).json()
        return kit.Trace(api, {"id": reply["traceId"]}).refresh()

    trace = collected()
    assert (text(trace, stream="stdout"), text(trace, stream="stderr")) == (b"a\n", b"c\n")
    problem(collected(output=False).get("/output"), 404)


def test_a_terminal_stays_the_same_one(api, writer):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 97, 0, 0))
    subprocess.run([kit.BINARY, "record", "-q", "--backend", "translator", "--push", api.url,
                    writer, "describe"], stdout=theirs, stderr=theirs, env=environment(),
                   check=True)
    line = f"{os.fstat(theirs).st_ino} {fcntl.fcntl(theirs, fcntl.F_GETFL) & 0x7fff:x} 1 97\n"
    os.close(theirs)
    with open(ours, "rb", 0) as screen:
        shown = ""
        while not re.search(r"the trace is at \S+\n", shown):
            shown += screen.read(4096).decode().replace("\r", "")
    assert shown.startswith(2 * line) and text(uploaded(api, shown)).decode() == 2 * line


def test_the_start_and_the_end_of_a_long_output_are_kept(api, writer):
    stdout, trace = pushed(api, "--backend", "translator", "--buffer-size", "64K",
                           "sh", "-c", f"{writer} lines 1000 >file; cat $(yes file | head -600)")
    head, omitted, tail = re.split(r"\[tracedepot: (\d+) bytes of stdout are left out\]\n",
                                   text(trace).decode())
    assert stdout.startswith(head) and stdout.endswith(tail)
    assert (len(head), len(tail), int(omitted)) == (MIB, 2 * MIB, len(stdout) - 3 * MIB)


def test_secrets_are_masked_though_written_bit_by_bit(api, writer):
    said = "a k7-made-up b k8-made-up c 1 true\n"
    stdout, trace = pushed(api, writer, "bits", "--password", "k8-made-up", env={
        "TEXT": said, "DEPLOY_TOKEN": "k7-made-up", "KEY": "1", "USE_AUTH": "true"})
    assert stdout == said and text(trace, stream="stdout") == b"a *** b *** c 1 true\n"


def test_bytes_that_are_no_text_come_back_exactly(api, writer):
    trace = pushed(api, writer, "odd")[1]
    reply = trace.get("/output", format="text")
    assert reply.content == b"caf\xc3\xa9\n<b>\0\xff\n"
    assert reply.headers["Content-Type"].startswith("text/plain")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert [(piece["text"], piece.get("hex")) for piece in pieces(trace)] == [
        ("café", None), ("\n", None), ("<b>\ufffd\ufffd\n", "3c623e00ff0a")]


def test_the_output_outlives_a_kill_and_a_time_limit(api, writer):
    with recording("--push", api.url, writer, "hang") as process:
        assert process.stdout.readline() == "one\n"
        os.killpg(process.pid, signal.SIGKILL)
        assert text(uploaded(api, finish(process))) == b"one\n"
    assert text(pushed(api, "--timeout", "1s", writer, "hang")[1]) == b"one\n"


def test_no_output_leaves_it_out(api, writer):
    stdout, trace = pushed(api, "--no-output", writer, "threads")
    assert stdout == "one\nthree\n"
    assert "--no-output" in problem(trace.get("/output"), 404)["detail"]
    assert "output" not in kit.Bundle.unpack(trace.get("/bundle").content).description["tracedepot"]


def test_it_survives_a_folder_and_every_download(api, writer):
    record(writer, "threads")
    folder, = saved()
    url = run_command("push", folder, "--server", api.url).stdout.strip()
    trace = kit.Trace(api, {"id": url.rpartition("/")[2]}).refresh()
    for query in [{"format": "zip"}, {"format": "tar.zst", "compact": True}]:
        again = api.upload(trace.get("/bundle", **query).content)
        assert pieces(again) == pieces(trace) and text(again) == b"one\ntwo\nthree\n"


def test_the_command_prints_it_and_spares_a_terminal(api):
    trace = pushed(api, "sh", "-c", r"printf 'a\t\033[2Jb\r\n'; echo c >&2")[1]
    words = [kit.BINARY, "output", trace["id"], "--server", api.url]
    assert subprocess.check_output([*words, "--stream", "stdout"],
                                   env=environment()) == b"a\t\033[2Jb\r\n"
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        subprocess.run(words, stdout=terminal, env=environment(), check=True)
        assert screen.readline() + screen.readline() == b"a\t?[2Jb\r\nc\r\n"
