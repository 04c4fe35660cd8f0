"""What the recorder keeps of a translated command, and which backend `auto` takes."""

import json
import os
import resource
import shutil
import subprocess

import pytest

import kit
from kit.client import expect
from kit.emulated import Run, bare, build, functions, last


def program():
    return build("crowd", "-pthread", "-fno-inline")


def crowd(*arguments, **options):
    return Run(program(), *arguments, backend="translator", **options)


def streams(run):
    """The size of each thread's packets, by process and thread."""
    description = json.loads((run.folder / "trace.json").read_text())
    return {(process["pid"], thread["tid"]): (run.folder / thread["iptTrace"]).stat().st_size
            for process in description["processes"] for thread in process["threads"]}


def rounds(trace):
    rows = trace.get("/profile", limit=1000).json()["functions"]
    return next(row["calls"] for row in rows if row["function"] == "step")


def test_the_whole_run_is_kept_whether_or_not_it_was_sure_to_be_saved(api):
    for flags in [], ["--on-failure"]:
        trace = crowd("work", 2_000_000, flags=flags).upload(api)
        assert (trace["errors"], trace["warnings"], rounds(trace)) == (0, [], 2_000_000)


@pytest.mark.parametrize("flag, size", [
    ("--buffer-size", 4096), ("--buffer-size", 1 << 16), ("--total-size-limit", 1 << 18)])
def test_past_a_limit_the_end_is_kept(api, flag, size):
    run = crowd("work", 2_000_000, flags=[f"{flag}={size}"])
    kept, = streams(run).values()
    assert size / 2 < kept <= size
    trace = run.upload(api)
    assert trace["errors"] == 0 and "wrapped" in trace.warnings()
    assert last(trace)["text"].strip() == "syscall"


@pytest.mark.parametrize("kind", ["threads", "processes", "killed"])
def test_more_of_them_than_slots_are_all_kept(kind):
    run = crowd(kind, 4200)
    assert (run.result.returncode, len(streams(run))) == (3, 4201)
    assert "warning" not in run.result.stderr


def test_processes_with_the_same_id_in_their_namespaces_are_told_apart(api):
    run = crowd("namespaces", 3)
    if run.result.returncode == 77:
        pytest.skip("this host has no user namespaces")
    trace = run.upload(api)
    assert trace["errors"] == 0
    assert sum("step" in functions(trace, tid) for tid in trace.threads()) == 3


def test_a_limit_on_the_size_of_files_does_not_fail_the_command():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))
    run = crowd("work", 2_000_000, preexec_fn=limit)
    assert run.result.returncode == 3 and "File too large" in run.result.stderr


def test_a_missing_scratch_folder_does_not_keep_the_command_from_running(tmp_path):
    result = crowd("work", 10, env={"TMPDIR": str(tmp_path / "missing")}).result
    assert result.returncode == 3 and "TMPDIR" in result.stderr


def test_what_the_command_leaves_running_goes_on(tmp_path):
    gate, done = tmp_path / "gate", tmp_path / "done"
    os.mkfifo(gate)
    later = f"read x <{gate}; {program()} work 2000000; echo $? >{done}"
    Run("sh", "-c", f"({later}) >/dev/null 2>&1 &", backend="translator")
    gate.write_text("\n")
    kit.wait_until(lambda: done.exists() and done.read_text() == "3\n", "the child's end")


def test_a_collection_reads_and_snapshots_a_command_that_waits(start_daemon, tmp_path):
    api = start_daemon("--allow-collect").api
    os.mkfifo(tmp_path / "gate")
    body = {"command": ["cat", str(tmp_path / "gate")], "backend": "translator"}
    path = expect(api.post("/v1/collections", json=body), 201).headers["Location"]
    with open(tmp_path / "gate", "w"):
        def waits_in_read():
            early = kit.Trace(api, expect(api.post(path + "/snapshot", wait=True), 201).json())
            return "read" in last(early)["function"] and early
        early = kit.wait_until(waits_in_read, "the call of read")
        thread, = api.json(path)["threads"]
        live = api.get(path + "/threads/main/data").content
        assert thread["tracing"] and thread["iptBytes"] == len(live)
        assert live == early.get("/threads/main/raw").content
    whole = kit.Trace(api, {"id": api.json(path, wait=True)["traceId"]}).refresh()
    before, after = early.addresses(), whole.addresses()
    assert whole["errors"] == 0 and len(before) < len(after) and after[:len(before)] == before


@pytest.fixture
def without_pt(api):
    if api.json("/v1/host")["backends"][0]["available"]:
        pytest.skip("this host has Intel PT")


def test_auto_takes_the_translator_and_for_32_bits_the_emulator(without_pt, api):
    for bits, backend in (64, "translator"), (32, "emulator"):
        assert Run(bare(bits), backend="auto").upload(api)["recording"]["backend"] == backend
    refused = Run(bare(32), backend="translator").result
    assert refused.returncode == 126 and "32-bit" in refused.stderr


def test_auto_runs_a_command_that_it_cannot_record(without_pt, tmp_path):
    def record(*words):
        return subprocess.run(["./tracedepot", "record", "-q", "-o", "out", *words], cwd=tmp_path,
                              capture_output=True, text=True)
    shutil.copy(kit.BINARY, tmp_path)
    result = record("sh", "-c", "echo ran; exit 5")
    assert (result.returncode, result.stdout) == (5, "ran\n") and not (tmp_path / "out").exists()
    assert "without a trace" in result.stderr
    assert "tracedepot-translator is missing" in result.stderr
    assert record("--timeout=100ms", "sleep", "60").returncode == 124
    assert record("--backend=translator", "true").returncode == 125


@pytest.mark.parametrize("backend", ["auto", "translator"])
def test_what_cannot_run_gets_its_reason(without_pt, tmp_path, backend):
    for text, status, message in [("#!/no/such/shell\n", 127, "/no/such/shell"),
                                  ("\x7fELF", 126, "ELF")]:
        (tmp_path / "test").write_text(text)
        (tmp_path / "test").chmod(0o755)
        result = Run(tmp_path / "test", backend=backend).result
        assert result.returncode == status and message in result.stderr


def test_a_child_that_cannot_be_translated_runs_and_is_named(api):
    run = Run("sh", "-c", f"{bare(32)}; {bare(32)}; exit 4", backend="translator")
    assert run.result.returncode == 4 and run.result.stderr.count(str(bare(32))) == 1
    assert str(bare(32)) in run.upload(api).warnings()["untraced-exec"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_child_of_another_user_is_named_though_it_had_capabilities_until_its_exec(api):
    run = Run("setpriv", "--reuid=65534", "/bin/true", backend="translator")
    assert run.result.returncode == 0
    assert "another user" in run.upload(api).warnings()["untraced-exec"]
