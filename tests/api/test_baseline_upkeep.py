"""Baselines keep themselves: the server asks for them, and retention spares them."""

import socket
from pathlib import Path

import pytest

import kit
from test_baselines import upload
from test_record import job, record, saved
from test_record_rerun import counted, runs

__all__ = ["job"]  # a fixture


def is_wanted(api, name: str | None, command: list[str], *tags: str, **body: str) -> bool:
    query = {"tag": list(tags)} | ({"name": name} if name else {})
    return api.post("/v1/baselines/wanted", json={"command": command, **body},
                    **query).json()["wanted"]


@pytest.mark.parametrize("tags, wanted", [
    ("branch:main", True), ("branch:master", True), ("branch:trunk default-branch:trunk", True),
    ("", False), ("branch:fix", False), ("branch:main default-branch:trunk", False),
    ("branch:main target-branch:main", False)])
def test_only_the_default_branch_is_wanted(api, tags, wanted):
    assert is_wanted(api, None, ["./never-stored"], *tags.split()) == wanted


def test_only_a_pass_of_the_same_test_and_branch_ends_the_want(api):
    command = ["/ci/1/build/upkeep", "x" * 9000]
    for status, tag, warning in ((1, "branch:main", None), (0, "branch:fix", None),
                                 (0, "branch:main", "unexpected-pass")):
        upload(api, None, command, status, [tag], directory="/ci/1/build",
               warnings=[{"code": warning, "detail": "so"}] if warning else [])
    assert is_wanted(api, None, command, "branch:main", directory="/ci/1/build")
    upload(api, None, command, 0, ["branch:main"], directory="/ci/1/build")
    moved = ["/ci/2/build/upkeep", command[1]]
    assert not is_wanted(api, None, moved, "branch:main", directory="/ci/2/build")
    assert is_wanted(api, "named", moved, "branch:main", directory="/ci/2/build")


@pytest.mark.parametrize("body", [{}, {"command": []}, {"command": [1]},
                                  {"command": ["a"], "directory": 1}])
def test_a_wrong_question_is_refused(api, body):
    assert api.post("/v1/baselines/wanted", json=body).status_code == 400


@pytest.mark.parametrize("mode", ["--rerun", "--on-failure"])
def test_record_gives_one_baseline_without_a_word(api, mode):
    def stored_after(*flags: str) -> tuple[int, int]:
        Path("runs").unlink(missing_ok=True)
        result = record(mode, "--push", api.url, f"--tag=upkeep:{mode}", f"--name=upkeep{mode}",
                        *flags, *counted(0))
        assert (result.returncode, result.stderr, saved()) == (0, "said 1\n", [])
        return runs(), len(api.json("/v1/traces", tag=f"upkeep:{mode}")["traces"])

    assert stored_after("--tag=branch:fix") == (1, 0)
    assert stored_after("--tag=branch:main", "--keep-passing=0") == (1, 0)
    assert [stored_after("--tag=branch:main", "-o", "out") for _ in range(2)] == [
        (2 if mode == "--rerun" else 1, 1), (1, 1)]


def test_a_silent_server_is_asked_only_once():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for _ in range(3):
            result = record("--rerun", "--push", silent.getsockname()[1], "--tag=branch:main",
                            "true")
            assert (result.returncode, result.stderr) == (0, "")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_retention_spares_the_newest_three_of_each_test(start_daemon):
    api = start_daemon("--retain-for=1s", "--retain-grace=1s").api

    def run(name: str, branch: str, status: int = 0) -> str:
        return upload(api, name, ["./t"], status, [f"branch:{branch}"]).id

    spared = [run("a", "main") for _ in range(4)][1:] + [run("b", "main")]
    run("a", "fix")
    run("a", "main", 1)
    kit.wait_until(lambda: len(api.json("/v1/traces")["traces"]) <= len(spared), "the rest go")
    assert [row["id"] for row in api.json("/v1/traces")["traces"]] == spared[::-1]
