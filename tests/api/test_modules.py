"""The team's modules: sent once, listed, deleted, and served to debuggers."""

import hashlib
import http.server
import shutil
import re
import subprocess
import threading

import pytest

import kit
from kit import run_command
from kit.client import expect
from kit.folder import await_empty
from kit.script import Script


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def relay(daemon):
    """Passes POSTs on to the daemon, after `relay.before(path)`."""
    class Relay(Script):
        def do_POST(self):
            body = b"".join(self.read_chunks())
            server.before(self.path)
            server.paths.append(self.path)
            reply = daemon.api.post(self.path, body)
            self.send_response(reply.status_code)
            self.send_header("Content-Length", len(reply.content))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.content)

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def trace_at(api, text):
    return kit.Trace(api, {"id": text.split("/v1/traces/")[1][:16]}).refresh()


def push(api, path, url=None):
    result = run_command("push", path, "--server", url or api.url)
    assert result.returncode == 0 and re.fullmatch(r"tracedepot: see it at \S+\n", result.stderr)
    return trace_at(api, result.stdout)


def objcopy(program, flag, folder):
    (folder / "whole").write_bytes(program.data)
    subprocess.run(["objcopy", flag, folder / "whole", folder / "part"], check=True)
    return (folder / "part").read_bytes()


@pytest.mark.parametrize("kernel", [False, True])
def test_a_second_push_sends_no_module_and_loses_nothing(api, bundle, tmp_path, kernel):
    program = kit.kernel() if kernel else kit.demo()
    if kernel:
        bundle = kit.kernel_bundle(kit.record(program, 500, tid=3, timed=True))
    first, second = (push(api, bundle.write(tmp_path)) for _ in range(2))
    assert first["sizeBytes"] - second["sizeBytes"] == len(program.data)
    expected = first["warnings"], first.read(), first.json("/modules"), first.download().entries()
    api.delete(first.path)
    assert expected == (second["warnings"], second.read(), second.json("/modules"),
                        second.download().entries())


def test_a_second_recording_sends_no_module(api, tmp_path):
    command = "record", "--backend", "emulator", "--push", api.url, "true"
    first, second = (trace_at(api, run_command(*command, cwd=tmp_path).stderr) for _ in range(2))
    assert second["sizeBytes"] < first["sizeBytes"] / 2
    assert (second["errors"], second["warnings"]) == (first["errors"], first["warnings"])
    assert second.json("/modules") == first.json("/modules")
    assert second.download().description["processes"][0]["modules"] == \
        first.download().description["processes"][0]["modules"]


def test_a_stripped_file_on_the_server_does_not_stand_in(api, bundle, tmp_path):
    expect(api.post("/v1/modules", objcopy(kit.demo(), "--strip-all", tmp_path)), 201)
    assert kit.demo().data in push(api, bundle.write(tmp_path / "b")).download().files.values()


def test_a_module_that_goes_after_the_question_is_sent_after_all(api, relay, bundle, tmp_path):
    only_user = api.upload(bundle)
    expected = only_user.read()
    relay.before = lambda path: path == "/v1/traces" and expect(api.delete(only_user.path), 204)
    trace = push(api, bundle.write(tmp_path), relay.url)
    assert relay.paths == ["/v1/modules/missing", "/v1/traces", "/v1/modules/missing",
                           "/v1/modules"]
    assert trace.read() == expected


def test_the_question_about_files_is_checked(api):
    program = kit.demo()
    api.post("/v1/modules", program.data)
    file = {"buildId": program.build_id, "sha256": hashlib.sha256(program.data).hexdigest(),
            "role": "executable"}
    other = file | {"sha256": "0" * 64}
    assert api.post("/v1/modules/missing", json={"files": [file, other]}).json() == \
        {"files": [other]}
    for bad in 7, None, {}, *(file | {key: "x"} for key in file):
        reply = api.post("/v1/modules/missing", json={"files": [file, bad]})
        assert "/files/1" in kit.problem(reply, 400)["detail"]


def test_posted_modules_are_listed_and_deleted(daemon, api, bundle):
    used, unused = kit.demo(), kit.demo(mark=1)
    for program in used, unused:
        api.post("/v1/modules", program.data)
    trace = api.upload(bundle)
    first = api.json("/v1/modules", limit=1)
    last = api.json("/v1/modules", cursor=first["nextCursor"])
    assert [(row["buildId"], row["sizeBytes"], row["inUse"])
            for row in first["modules"] + last["modules"]] == \
        [(unused.build_id, len(unused.data), False), (used.build_id, len(used.data), True)]

    for program in used, unused:
        expect(api.delete(f"/v1/modules/{program.build_id.upper()}"), 204)
        kit.problem(api.delete(f"/v1/modules/{program.build_id}"), 404)
    kit.problem(api.delete("/v1/modules/xyz"), 400)
    assert api.json("/v1/modules") == {"modules": [], "nextCursor": None}
    kit.problem(api.get(f"/buildid/{unused.build_id}/executable"), 404)
    assert used.data in trace.download().files.values()
    api.delete(trace.path)
    await_empty(daemon)


@pytest.mark.skipif(not shutil.which("debuginfod-find"), reason="debuginfod-find is not installed")
def test_debuginfod_find_fetches_code_and_debug_information(api, tmp_path):
    program = kit.demo()

    def find(role):
        result = subprocess.run(
            [shutil.which("debuginfod-find"), role, program.build_id], capture_output=True,
            text=True, timeout=60,
            env={"DEBUGINFOD_URLS": api.url, "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"})
        return None if result.returncode else (tmp_path / result.stdout.strip()).read_bytes()

    code, debug = (objcopy(program, flag, tmp_path)
                   for flag in ("--strip-all", "--only-keep-debug"))
    api.post("/v1/modules", code)
    assert (find("executable"), find("debuginfo")) == (code, None)
    api.post("/v1/modules", debug)
    shutil.rmtree(tmp_path / "cache")  # it remembers misses
    assert find("debuginfo") == debug
