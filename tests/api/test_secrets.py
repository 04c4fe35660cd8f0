"""What must not reach a trace, a traced command, a server or the network."""

import json
import socket

import pytest

import kit
from kit import run_command
from kit.client import expect
from kit.folder import edit_catalog, traces
from kit.ftrace import small_tracefs

WORDS = ["--password=made-up", "--token", "made-up", "pg://u:made-up@db", "--keyboard=us"]
MASKED = ["--password=***", "--token", "***", "pg://u:***@db", "--keyboard=us"]


def is_kept(daemon):
    return "made-up" in daemon.log() or any(
        b"made-up" in path.read_bytes() for path in daemon.data.glob("catalog*"))


def test_record_withholds_its_token_and_masks_the_command(tmp_path):
    script = 'echo "[$TRACEDEPOT_TOKEN]" "$PGUSER" "$@"'
    run = run_command("record", "-o", tmp_path, "--", "sh", "-c", script, "sh", *WORDS,
                      env={"TRACEDEPOT_TOKEN": "td_made-up", "PGUSER": "kept"})
    assert run.stdout.split() == ["[]", "kept", *WORDS] and "made-up" not in run.stderr
    description = json.loads((tmp_path / "trace.json").read_text())
    assert description["tracedepot"]["recording"]["command"] == ["sh", "-c", script, "sh", *MASKED]


@pytest.mark.parametrize("word", ["API_KEY=made-up", "DB=pg://u:made-up@db/x"])
def test_a_variable_in_place_of_the_program_is_masked(tmp_path, word):
    run = run_command("record", "--", word, "true", cwd=tmp_path)
    assert run.returncode == 127 and word.replace("made-up", "***") in run.stderr


def test_a_collection_neither_shows_secrets_nor_inherits_the_daemons(start_daemon, tmp_path):
    names = "AWS_SESSION_TOKEN_2", "PGPASSFILE", "TRACEDEPOT_TOKEN"
    daemon = start_daemon("--allow-collect", env=dict.fromkeys(names, "made-up"))
    body = {"command": ["sh", "-c", "export >seen", "sh", *WORDS], "directory": str(tmp_path)}
    collection = expect(daemon.api.post("/v1/collections", json=body, wait=True), 201).json()
    assert collection["config"]["command"][4:] == MASKED
    assert traces(daemon.api)[0]["recording"]["command"][4:] == MASKED
    seen = (tmp_path / "seen").read_text()
    assert "PATH" in seen and "made-up" not in seen and not is_kept(daemon)


def test_an_uploaded_command_is_masked_and_so_is_one_stored_whole(start_daemon, bundle):
    daemon = start_daemon()
    bundle.description["tracedepot"] = {"recording": {"command": ["KEY=a/made-up", *WORDS]}}
    trace = daemon.api.upload(bundle)
    assert trace["recording"]["command"][1:] == MASKED and not is_kept(daemon)
    assert b"made-up" not in trace.get("/bundle").content

    whole = json.dumps(trace["recording"] | {"command": WORDS}, separators=(",", ":"))
    edit_catalog(daemon, f"UPDATE traces SET recording = '{whole}'")
    assert traces(daemon.api)[0]["recording"] == trace["recording"] | {"command": MASKED}


def test_the_kernels_command_line_is_masked(api):
    log = "[0.0] Kernel command line: ro rd.iscsi.password=made-up quiet\n"
    files = small_tracefs().files()
    top = next(name for name in files if "per_cpu/" in name).split("per_cpu/")[0]
    trace = api.upload(kit.tar(files | {top + "dmesg": log.encode()}))
    assert trace.get("/kernel/log").text == log.replace("made-up", "***")
    assert b"password=*** quiet" in trace.get("/tracing", metadata=True).content


@pytest.mark.parametrize("path", ["../key", "{}/key", "link", "up/key", "../bundle-2/key"])
def test_push_leaves_the_folder_only_for_trace_data(start_daemon, bundle, tmp_path, path):
    daemon = start_daemon()
    thread = bundle.description["processes"][0]["threads"][0]
    packets = bundle.files.pop(thread["iptTrace"])
    thread["iptTrace"] = path.format(tmp_path)
    folder = bundle.write(tmp_path / "bundle").parent
    (folder / "link").symlink_to("../key")
    (folder / "up").symlink_to("../bundle-2")
    (tmp_path / "bundle-2").mkdir()
    for content, status in (b"made-up key\n", 1), (packets, 0):
        for key in tmp_path / "key", tmp_path / "bundle-2/key":
            key.write_bytes(content)
        for target in folder, folder / "trace.json":
            run = run_command("push", "--server", daemon.url, target)
            assert run.returncode == status and ("holds no Intel PT" in run.stderr) == status
        assert bool(traces(daemon.api)) != status


def test_push_follows_no_link_out_of_a_tracefs_folder(closed_url, tmp_path):
    for name, data in small_tracefs().files().items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(data)
    (tmp_path / "key").write_text("made-up key\n")
    link = next((tmp_path / "copy").rglob("saved_cmdlines"))
    link.unlink()
    link.symlink_to(tmp_path / "key")
    run = run_command("push", "--server", closed_url, tmp_path / "copy")
    assert run.returncode == 1 and "leads out of the recording's folder" in run.stderr


def test_plain_http_beyond_loopback_needs_a_proxy(tmp_path):
    run_command("token", "create", "ci", "--scope", "read", "--data", tmp_path, check=True)
    # The port is taken, so a daemon that gets as far as binding it fails there.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = "serve", "--data", tmp_path, "--listen", f"0.0.0.0:{taken.getsockname()[1]}"
        refused, stated = run_command(*line), run_command(*line, "--behind-tls-proxy")
    assert refused.returncode == 1 and "--behind-tls-proxy" in refused.stderr
    assert "is in use" in stated.stderr
