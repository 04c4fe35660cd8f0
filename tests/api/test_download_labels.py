"""A download keeps its name and tags when it is uploaded again."""

import pytest

import kit
from kit.client import expect
from kit.vmcore import ToyKernel
from test_commands import push, succeed
from test_ftrace_exports import trace_dat

NAME, TAGS = 'night "ü"', {"branch": "a/b:c", 'fl"aky': "", "os": "linux"}


def labels(trace):
    return trace["name"], trace["tags"]


@pytest.fixture(params=["intel-pt", "ftrace", "kernel-dump"])
def labelled(request, api, bundle, tmp_path):
    body = {"intel-pt": lambda: bundle, "ftrace": trace_dat,
            "kernel-dump": lambda: ToyKernel(tmp_path).vmcore()}[request.param]()
    return api.upload(body, name=NAME, tag=[f"{key}:{value}" for key, value in TAGS.items()])


def test_they_come_back_unless_the_request_has_its_own(api, labelled):
    body = labelled.get("/bundle", format="zip").content
    assert labels(api.upload(body)) == (NAME, TAGS)
    assert labels(api.upload(body, name="other", tag=["os:bsd", "new:1"])) == (
        "other", {**TAGS, "os": "bsd", "new": "1"})
    if labelled["kind"] != "intel-pt":
        assert labels(api.upload(labelled.get("/tracing", metadata="true").content)) == (NAME, TAGS)


def test_pull_then_push(daemon, labelled, tmp_path):
    succeed("pull", labelled["id"], tmp_path / "copy", "--server", daemon.url)
    assert labels(push(daemon, tmp_path / "copy", "--wait")) == (NAME, TAGS)
    main = {"intel-pt": "trace.json", "ftrace": "tracing", "kernel-dump": "vmcore"}
    again = push(daemon, tmp_path / "copy" / main[labelled["kind"]], "--wait", "--name", "other",
                 "--tag", "os:bsd")
    assert labels(again) == ("other", {**TAGS, "os": "bsd"})


def test_a_download_has_the_latest(api, trace):
    before = trace.get("/bundle")
    expect(api.patch(trace.path, json={"name": "renamed"}), 200)
    after = trace.get("/bundle")
    assert after.headers["ETag"] != before.headers["ETag"]
    assert api.upload(after.content)["name"] == "renamed"


@pytest.mark.parametrize("members", [
    {"name": "a\nb"}, {"name": 1}, {"tags": {"a:b": "c"}}, {"tags": {"a": 1}}, {"tags": ["a"]},
    {"tags": {str(number): "" for number in range(101)}}])
def test_those_within_an_upload_are_checked(api, bundle, members):
    bundle.description["tracedepot"] = members
    kit.problem(api.post("/v1/traces", bundle), 422)
