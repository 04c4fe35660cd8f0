"""The tracedepot command, as a person or a CI job uses it."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess

import pytest

import kit
from kit import run_command
from kit.daemon import check_sanitizers, environment

COMMANDS = ["record", "push", "pull", "list", "failures", "search", "show", "explain", "gdb",
            "output", "diff", "delete", "reindex", "validate", "doctor", "serve", "token", "fsck",
            "backup", "migrate"]
ESCAPES = "\x1b]0;title\x07\x9b2J"


def succeed(*arguments, **options):
    result = run_command(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def fail(status, *arguments, **options):
    """Returns the complaint."""
    result = run_command(*arguments, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr


def push(daemon, path, *flags, **options):
    url = succeed("push", path, "--server", daemon.url, *flags, **options).stdout
    assert re.fullmatch(re.escape(daemon.url) + r"/v1/traces/\w+\n", url)
    return kit.Trace(daemon.api, {"id": url.strip().rsplit("/", 1)[1]}).refresh()


@pytest.fixture
def archive(bundle, tmp_path):
    path = tmp_path / "bundle.tar"
    path.write_bytes(bundle.tar())
    return path


def test_help_lists_the_commands_for_people():
    assert re.findall(r"^  (\w+) ", succeed("--help").stdout, re.M) == COMMANDS
    assert "Usage:" in fail(2)
    assert re.fullmatch(r"tracedepot \d+\.\d+\.\d+\n", succeed("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_help_and_is_in_the_manual(command):
    text = succeed(command, "--help").stdout
    assert text.split()[:3] == ["Usage:", "tracedepot", command]
    assert succeed("help", command).stdout == text
    manual = "".join(page.read_text() for page in (kit.ROOT / "docs").glob("*.md"))
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)
    assert len(options) > 1 or command == "doctor"
    assert [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.parametrize("words, complaint", [
    ("psuh", "did you mean 'push'?"),
    ("--versoin", "did you mean '--version'?"),
    ("--server x list", "a command must come before"),
    ("list --sever x", "did you mean --server?"),
    ("list -limit 3", "did you mean --limit?"),
    ("list --limit", "--limit needs a value"),
    ("list --module --json", "--module needs a value"),
    ("list --limit 1 --limit 2", "given twice"),
    ("list --limit -1", "a whole number above 0"),
    ("list --server ftp://127.0.0.1", "is not a server's URL"),
    ("list --server http://me:secret@127.0.0.1", "set TRACEDEPOT_TOKEN instead"),
    ("push", "an argument is missing"),
    ("show a b", "unexpected argument 'b'"),
    ("show ../modules", "neither a trace's id nor its URL"),
    ("pull abc out.tar.xz", "name a .tar, .tar.gz"),
    ("serve --data=~/traces", "write the full path"),
    ("serve --max-upload 1,5G", "a size such as"),
    ("serve --max-upload 99999999999T", "a size such as"),
    ("serve --index-timeout soon", "a time such as"),
    ("serve --listen 127.0.0.1:99999", "give HOST:PORT"),
])
def test_a_mistyped_command_is_explained_and_changes_nothing(words, complaint, tmp_path):
    assert complaint in fail(2, *words.split(), cwd=tmp_path)
    assert not any(tmp_path.iterdir())


def test_options_win_over_variables(scripted, closed_url):
    scripted.replies += [(200, {"traces": []})]
    succeed("list", "--server", scripted.url, env={
        "TRACEDEPOT_SERVER": closed_url, "TRACEDEPOT_TOKEN": "secret\r\n",
        "TRACEDEPOT_TAG": "a:1, b:2&3", "TRACEDEPOT_LIMIT": " 7", "TRACEDEPOT_MODULE": ""})
    assert scripted.requests[0].path == "/v1/traces?tag=a%3A1&tag=b%3A2%263&limit=7"
    assert scripted.requests[0].headers["Authorization"] == "Bearer secret"
    assert "TRACEDEPOT_LIMIT takes" in fail(2, "list", env={"TRACEDEPOT_LIMIT": "many"})


@pytest.mark.parametrize("spelling", [
    "127.0.0.1:{}", "{}", ":{}", "http://127.0.0.1:{}/", "HTTP://127.0.0.1:{}/v1/",
    " http://127.0.0.1:{}/v1/traces\r",
])
def test_a_server_is_found_however_it_is_spelled(daemon, spelling):
    succeed("list", "--server", spelling.format(daemon.port))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_serve_says_where_it_listens_and_stops_cleanly(tmp_path, how):
    with subprocess.Popen([kit.BINARY, "serve", "--listen", "127.0.0.1:0"], cwd=tmp_path,
                          env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert kit.Client(url).get("/healthz").ok
            process.send_signal(how)
            assert process.wait(30) == 0
        finally:
            process.kill()
    assert (tmp_path / "data").is_dir()


def test_serve_on_a_port_in_use_leaves_nothing_behind(daemon, tmp_path):
    assert "is in use" in fail(1, "serve", "--listen", f"127.0.0.1:{daemon.port}", cwd=tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("flag, value", [
    ("--max-upload", "1K"), ("--max-files", "2"), ("--max-description", "100"),
])
def test_serve_applies_its_limits(start_daemon, bundle, flag, value):
    kit.problem(start_daemon(flag, value).api.post("/v1/traces", bundle), 413)


@pytest.mark.parametrize("path", ["in", "in/trace.json", "bundle.tar", "-"])
def test_push_takes_every_kind_of_path(daemon, bundle, archive, tmp_path, path):
    bundle.write(tmp_path / "in")
    with archive.open("rb") as stdin:
        trace = push(daemon, path, "--name", "a & b/é", "-t", "ci:x:y z", "--tag=n:100%",
                     cwd=tmp_path, stdin=stdin)
    assert (trace["name"], trace["tags"]) == ("a & b/é", {"ci": "x:y z", "n": "100%"})
    assert trace.addresses() == bundle.thread.addresses


@pytest.mark.parametrize("written, name", [
    ('"run 7"\r', "run 7"), ("'run 7'", "run 7"), ('"a" or "b"', '"a" or "b"'), ('""', "demo"),
])
def test_quotes_around_a_variable_are_dropped(daemon, archive, written, name):
    url = succeed("push", archive, env={"TRACEDEPOT_SERVER": f'"{daemon.url}"',
                                        "TRACEDEPOT_NAME": written}).stdout.strip()
    assert daemon.api.json(url.removeprefix(daemon.url))["name"] == name


def test_push_packs_files_from_outside_the_folder(daemon, tmp_path):
    bundle = kit.small_bundle(mark="pushed from elsewhere")
    (tmp_path / "program").write_bytes(bundle.files.pop("modules/demo"))
    bundle.description["processes"][0]["modules"][0]["file"] = str(tmp_path / "program")
    trace = push(daemon, bundle.write(tmp_path / "in"))
    assert trace.warnings() == {}
    assert trace.addresses() == bundle.thread.addresses


@pytest.mark.parametrize("flags", [[], ["--wait"]])
def test_push_reports_a_missing_module(daemon, tmp_path, flags):
    bundle = kit.small_bundle(mark="never pushed")
    del bundle.files["modules/demo"]
    result = succeed("push", bundle.write(tmp_path), *flags, "--server", daemon.url)
    assert result.stderr.count("[missing-module]") == 1


def test_push_passes_on_a_refusal_that_comes_before_the_body_ends(daemon, tmp_path):
    (tmp_path / "noise").write_bytes(b"not a trace\n" * 2_000_000)
    complaint = fail(1, "push", tmp_path / "noise", "--server", daemon.url)
    assert kit.problem(daemon.api.post("/v1/traces", b"not a trace\n" * 999), 415)["detail"] \
        in complaint
    assert "KEY:VALUE" in fail(2, "push", tmp_path / "noise", "-t", "a=b", "--server", daemon.url)


def test_push_names_what_it_cannot_reach(archive, closed_url):
    assert "No such file" in fail(1, "push", archive.parent / "absent", "--server", closed_url)
    assert f"cannot connect to {closed_url}" in fail(
        1, "push", archive, "--server", closed_url, "--attempts", "1")


def test_push_tries_again_with_the_same_key_and_body(scripted, archive):
    scripted.replies += [(503, {"detail": "busy"}), (201, {"id": "abc"})]
    assert succeed("push", archive, "-s", scripted.url).stdout == f"{scripted.url}/v1/traces/abc\n"
    first, second = scripted.requests
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] is not None
    assert first.body == second.body == archive.read_bytes()


def test_push_draws_progress_on_a_terminal_only(daemon, bundle, tmp_path):
    words = ["push", bundle.write(tmp_path), "--server", daemon.url]
    assert re.fullmatch(r"tracedepot: see it at \S+\n", succeed(*words).stderr)
    screen, terminal = pty.openpty()
    subprocess.run([kit.BINARY, *words], env=environment({"TERM": "xterm"}), check=True,
                   stdout=subprocess.DEVNULL, stderr=terminal, timeout=60)
    os.close(terminal)
    drawn = ""
    with open(screen, "rb", 0) as output, contextlib.suppress(OSError):  # EIO is its end
        while piece := output.read(4096):
            drawn += piece.decode()
    check_sanitizers(drawn)
    assert re.search(r"Uploading \[#* *\] +\d+%", drawn)
    assert re.search(r"\r\x1b\[Ktracedepot: see it at \S+\s+$", drawn)


def test_what_was_pulled_can_be_pushed_again(daemon, trace, bundle, tmp_path):
    result = succeed("pull", daemon.url + trace.path, "new/../new/out", cwd=tmp_path)
    assert result.stdout == "new/../new/out/trace.json\n"
    for path, data in trace.download().files.items():
        assert (tmp_path / "new/out" / path).read_bytes() == data
    assert push(daemon, tmp_path / "new/out").addresses() == bundle.thread.addresses


@pytest.mark.parametrize("name, magic", [("a.zip", b"PK"), ("a.tgz", b"\x1f\x8b")])
def test_pull_writes_an_archive_for_such_a_name(daemon, trace, tmp_path, name, magic):
    succeed("pull", trace.id, tmp_path / name, "--server", daemon.url)
    data = (tmp_path / name).read_bytes()
    assert data.startswith(magic) and kit.Bundle.unpack(data).files == trace.download().files


def test_pull_overwrites_nothing(daemon, trace, archive):
    before = archive.read_bytes()
    assert "exists" in fail(1, "pull", trace.id, archive, "--server", daemon.url)
    assert "not empty" in fail(1, "pull", trace.id, archive.parent, "--server", daemon.url)
    assert list(archive.parent.iterdir()) == [archive] and archive.read_bytes() == before


@pytest.mark.parametrize("reply, complaint", [
    ((404, {"detail": "no such trace"}), "no such trace"),
    ((200, kit.tar({"a": b"1"}), {"Content-Length": 99999}), "failed"),
    ((200, kit.tar({"a": b"1", "../outside": b"2"})), "cannot unpack"),
    ((200, b"<html>Sign in</html>"), "cannot unpack"),
], ids=["unknown", "broken off", "leads outside", "no archive"])
def test_a_failed_pull_leaves_nothing(scripted, tmp_path, reply, complaint):
    scripted.replies += [(200, {"kind": "intel-pt"}), reply]
    assert complaint in fail(1, "pull", "abc", tmp_path / "out", "--server", scripted.url)
    assert not any(tmp_path.iterdir())


def test_list_filters_and_limits(daemon, bundle):
    first, second = (daemon.api.upload(bundle, name=name, tag="suite:listing")
                     for name in ("apple", "pear"))

    def listed(*words):
        return succeed("list", "--server", daemon.url, "--tag", "suite:listing", *words)

    header, *rows = listed().stdout.splitlines()
    assert header.startswith("ID ") and [row.split()[0] for row in rows] == [second.id, first.id]
    assert re.search(r"ready +per-thread +2,000  pear  \[suite:listing\]$", rows[0])
    assert json.loads(listed("apple", "--json").stdout) == first.record
    assert "There are more" in listed("--limit", "1").stderr
    assert listed("plum").stdout == ""


def test_list_follows_the_cursor(scripted):
    scripted.replies += [(200, {"traces": [{"id": "a"}], "nextCursor": "7"}),
                         (200, {"traces": [{"id": "b"}], "nextCursor": None})]
    lines = succeed("list", "--all", "--json", "--server", scripted.url).stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["a", "b"]
    assert scripted.requests[1].path.endswith("&cursor=7")


def test_show_describes_a_trace(daemon, bundle):
    trace = daemon.api.upload(bundle, name="shown", tag="branch:main")
    text = succeed("show", trace.id.upper(), "--server", daemon.url).stdout
    for line in ("Name +shown", "State +ready", "Decoded +2,000 instructions, 0 errors",
                 "Tags +branch:main", " +100 +100 +2,000 +0  .*"):
        assert re.search(f"^{line}$", text, re.M), text
    assert json.loads(succeed("show", daemon.url + trace.path, "--json").stdout) == trace.record


def test_push_and_show_link_to_the_dashboard(daemon, archive):
    pushed = succeed("push", archive, "--server", daemon.url)
    link = pushed.stdout.strip().replace("/v1/", "/#/")
    assert f"see it at {link}\n" in pushed.stderr
    assert f"\nDashboard {link}\n" in succeed("show", link + "/profile?tid=100").stdout


def test_the_dashboards_address_names_its_server(daemon):
    for page in ("/#/", "/#/traces"):
        succeed("list", "--server", daemon.url + page)


def test_an_empty_value_points_to_an_unset_variable():
    assert "is that variable set" in fail(2, "record", "--push", "", "--", "true")


def test_https_to_a_plain_server_names_the_remedy(daemon):
    assert "write http://" in fail(1, "list", "--server", daemon.url.replace("http:", "https:"))


def test_show_tells_of_data_that_has_no_thread(daemon):
    machine, ours = kit.Machine(), kit.Thread(kit.demo())
    machine.run(ours, 0, 50)
    machine.run(kit.Thread(kit.demo(), pid=999), 1, 50)
    trace = daemon.api.upload(machine.bundle(ours))
    assert "no listed process" in succeed("show", daemon.url + trace.path).stdout


def test_a_pasted_url_does_not_take_the_token_elsewhere(scripted, closed_url):
    scripted.replies += [(200, {"id": "abc"})] * 2
    for server in (scripted.url, closed_url):
        succeed("show", f"{scripted.url}/v1/traces/abc/threads", "-s", server, "--token", "secret")
    assert [sent.headers["Authorization"] for sent in scripted.requests] == ["Bearer secret", None]


def test_no_escape_reaches_the_terminal(scripted):
    trace = {"id": ESCAPES, "name": ESCAPES, "tags": {ESCAPES: ESCAPES}, "state": "ready",
             "warnings": [{"detail": ESCAPES}], "recording": {"command": [ESCAPES]},
             "instructions": 1}
    place = {"module": ESCAPES, "function": ESCAPES, "file": ESCAPES}
    ending = {"stack": {"frames": [place]}, "lines": [place],
              "otherThreads": [{"frame": place, "callee": ESCAPES}]}
    scripted.replies += [(200, {"traces": [trace]}), (200, trace), (200, ending),
                         (200, {"threads": [{"name": ESCAPES}]}),
                         (422, {"detail": ESCAPES, "errors": [{"pointer": ESCAPES}]})]
    for words in (["list"], ["show", "abc"], ["list"], ["list", "--limit", ESCAPES]):
        result = run_command(*words, "--server", scripted.url)
        output = result.stdout + result.stderr
        assert "?]0;title??2J" in output and output.replace("\n", "").isprintable()


@pytest.mark.parametrize("reply, complaint", [
    ((200, b"<html>"), "is a tracedepot server at that URL?"),
    ((200, {}), "is a tracedepot server at that URL?"),
    ((404, b""), "HTTP status 404"),
    ((301, b"", {"Location": "/login"}), "redirects to"),
])
def test_another_kind_of_server_is_named_as_such(scripted, reply, complaint):
    scripted.replies.append(reply)
    assert complaint in fail(1, "list", "--server", scripted.url)


@pytest.mark.parametrize("remote", [False, True], ids=["here", "on the server"])
@pytest.mark.parametrize("path", ["in", "bundle.tar"])
def test_validate_gives_a_verdict_or_every_fault(daemon, bundle, tmp_path, path, remote):
    (tmp_path / "spool").mkdir()
    words = ["validate", path] + (["--server", daemon.url] if remote else [])
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path / "spool")}}

    def write():
        bundle.write(tmp_path / "in")
        (tmp_path / "bundle.tar").write_bytes(bundle.tar())

    write()
    assert succeed(*words, **options).stdout == f"{path}: a valid per-thread trace\n"
    del bundle.description["cpuInfo"]
    bundle.description["processes"][0]["pid"] = -1
    write()
    faults = re.findall(r"^  (/\S+): ", fail(1, *words, **options), re.M)
    assert sorted(faults) == ["/cpuInfo", "/processes/0/pid"]
    assert not any((tmp_path / "spool").iterdir())


def test_a_single_fault_is_printed_once(bundle, tmp_path):
    del bundle.description["cpuInfo"]
    assert fail(1, "validate", bundle.write(tmp_path)).count("is required") == 1


def test_validate_warns_of_a_missing_module(bundle, tmp_path):
    del bundle.files["modules/demo"]
    assert succeed("validate", bundle.write(tmp_path)).stderr.count("[missing-module]") == 1


def test_delete_removes_all_the_traces_or_none(daemon, archive):
    first, second = push(daemon, archive), push(daemon, archive)
    assert "0123456789abcdef" in fail(1, "delete", "-s", daemon.url, first.id, "0123456789abcdef")
    assert "neither a trace's id nor its URL" in fail(2, "delete", "-s", daemon.url, first.id, "*")
    assert first.get().ok

    result = succeed("delete", "-s", daemon.url, first.id, daemon.url + second.path, first.id)
    assert result.stdout == f"deleted {first.id}\ndeleted {second.id}\n"
    assert (first.get().status_code, second.get().status_code) == (404, 404)
