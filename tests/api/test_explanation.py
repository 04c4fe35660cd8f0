"""The route /explanation, and how `explain` and `record` print it."""

import json
import os
import re
import signal
import subprocess

import pytest

import kit
from kit import run_command
from kit.ftrace import small_tracefs
from test_baselines import upload
from test_upload_scope import client

SOURCE = """#include <assert.h>
int price(int count)
{
    if (count > %s)
        return count * 9;
    return count * 10;
}
int main(int argc, char **argv)
{
    assert(price(9 + argc) == 100);
}
"""
GOOD, BAD = "10 /* as agreed */", "9"


def record(daemon, folder, limit, *options, token=""):
    """Builds the program in a checkout of its own. Returns the log, and the trace's id."""
    folder.mkdir()
    (folder / "shop.c").write_text(SOURCE % limit)
    subprocess.run(["cc", "-g", "shop.c", "-o", "shop"], cwd=folder, check=True)
    log = run_command("record", "--push", daemon.url, *options, "--", folder / "shop", cwd=folder,
                      env={"TRACEDEPOT_TOKEN": token}).stderr
    return log, re.search(r"/v1/traces/(\w+)", log)[1]


def blob_files(daemon):
    return {each for each in (daemon.data / "blobs").rglob("*") if each.is_file()}


def codes(explanation):
    return [note["code"] for note in explanation["notes"]]


def test_the_log_of_a_red_job_names_the_edit(start_daemon, tmp_path):
    daemon = start_daemon()
    quiet, good = record(daemon, tmp_path / "a", GOOD, "--tag=branch:main", "--tag=commit:c0ffee")
    log, bad = record(daemon, tmp_path / "b", BAD, "--tag=branch:cheaper")
    assert "FAILED" not in quiet
    printed = run_command("explain", bad[:8], "-s", daemon.url, cwd=tmp_path / "b").stdout
    assert log.endswith(printed) and len(printed.splitlines()) <= 30
    for line in (r"  in main at shop.c:10", r" +=> 10 \| +assert\(price.*",
                 r"Suspect 1: price at shop.c:[45]", r" +was \| +if \(count > 10 .*",
                 r"[ =>]+4 \| +if \(count > 9\)",
                 f"Compared with the passing run {good} of main at c0ffee.", f".*/#/traces/{bad}"):
        assert re.search(f"^{line}$", printed, re.M), printed

    url = f"{daemon.url}/v1/traces/"
    named = run_command("explain", url + bad, "--against", url + good, "--json", check=True)
    assert json.loads(named.stdout) == daemon.api.json(f"/v1/traces/{bad}/explanation")
    assert "The run passed" in run_command("explain", url + good, check=True).stdout


def test_an_uploader_gains_from_a_baseline_that_it_cannot_read(start_daemon, tmp_path):
    daemon = start_daemon()
    owner, ci = client(daemon, "owner", "admin"), client(daemon, "ci", "upload")
    _, good = record(daemon, tmp_path / "a", GOOD, "--tag=commit:c0ffee", token=owner.secret)
    log, bad = record(daemon, tmp_path / "b", BAD, token=ci.secret)
    path = f"/v1/traces/{bad}/explanation"
    whole, confined = owner.get(path), ci.get(path)
    for secret in good, "as agreed", "c0ffee":
        assert secret in whole.text and secret not in confined.text + log
    assert confined.json()["suspects"][0]["reasons"] == whole.json()["suspects"][0]["reasons"]
    assert "another token's passing run" in log
    kit.problem(ci.get(path, against=good), 403)

    _, own = record(daemon, tmp_path / "c", GOOD, token=ci.secret)
    assert ci.json(path, against=own, wait=True)["baselines"] == [own]


@pytest.mark.local_folder
def test_an_answer_is_kept_until_its_baselines_change(start_daemon):
    daemon = start_daemon()
    passing, failing = (upload(daemon.api, "kept", ["./kept"], status) for status in (0, 1))
    first = failing.get("/explanation", wait="true")
    assert first.json()["baselines"] == [passing.id]
    known = {"If-None-Match": first.headers["ETag"]}
    path = failing.path + "/explanation"
    assert daemon.api.request("GET", path, headers=known).status_code == 304

    assert daemon.api.delete(passing.path).ok
    alone = daemon.api.request("GET", path, headers=known)
    assert alone.json()["baselines"] == [] and "no-baseline" in codes(alone.json())
    # No worker could answer without the files.
    for blob in blob_files(daemon):
        blob.unlink()
    for worker in daemon.workers():
        os.kill(worker, signal.SIGKILL)
    assert failing.get("/explanation").content == alone.content


@pytest.mark.local_folder
def test_an_unreadable_baseline_is_left_out_unless_it_was_named(start_daemon):
    daemon = start_daemon()
    sound, failing = (upload(daemon.api, "hurt", ["./hurt"], status) for status in (0, 1))
    before = blob_files(daemon)
    hurt = upload(daemon.api, "hurt", ["./hurt"], host="another")
    later = upload(daemon.api, "hurt", ["./hurt"], 1)
    for blob in blob_files(daemon) - before:
        blob.unlink()
    reply = later.json("/explanation")
    assert reply["baselines"] == [sound.id] and "unreadable-baseline" in codes(reply)
    assert not failing.get("/explanation", against=hurt.id).ok


def test_named_baselines_are_checked(api):
    one, two, failing = (upload(api, "named", [f"./{n}"], n // 2) for n in range(3))
    assert failing.json("/explanation", against=[two.id, one.id])["baselines"] == [two.id, one.id]
    kit.problem(failing.get("/explanation", against="0123456789abcdef"), 404)
    kit.problem(failing.get("/explanation", against=failing.id), 400)
    kit.problem(failing.get("/explanation", revision=9), 409)


def test_traces_that_show_no_failure(api):
    for trace, outcome, notes in (
            (upload(api, "green", ["./green"]), "passed", []),
            (api.upload(kit.small_bundle()), "unknown", ["no-failure-found"]),
            (api.upload(small_tracefs().tar()), "unknown", ["no-instructions"])):
        reply = trace.json("/explanation")
        assert (reply["outcome"], codes(reply)) == (outcome, notes)
        assert reply["failures"] == reply["suspects"] == []


@pytest.mark.parametrize("text", ["::error::x", "\n::stop-commands::x", "a\r::add-mask::b",
                                  "##[group]x", "##vso[task.complete]", "\x1b[2J\x9b"])
def test_a_programs_text_commands_neither_a_terminal_nor_a_ci_service(scripted, text):
    place = {"function": text, "file": text, "line": 1, "own": True,
             "source": {"firstLine": 1, "lines": [text]}}
    failure = place | {"test": text, "kind": "check", "message": text, "stack": [place] * 2,
                       "frame": 0}
    suspect = place | {"reasons": [{"detail": text}], "edit": {"line": 1, "former": [text]}}
    scripted.replies += [(200, {"failures": [failure, failure | {"line": 2}], "suspects": [suspect],
                                "baselineRuns": [{"branch": text}], "notes": [{"detail": text}]})]
    printed = run_command("explain", "0123456789abcdef", "-s", scripted.url, check=True).stdout
    assert "Also failed" in printed and "was |" in printed
    assert not re.search(r"^\s*::|##\w*\[|[\x00-\x09\x0b-\x1f\x80-\x9f]", printed, re.M), printed
