"""./run, in a copy of the tree whose install and build steps do nothing."""

import contextlib
import shutil
import subprocess

import pytest

import kit
from kit.daemon import check_sanitizers, environment


@pytest.fixture
def tree(tmp_path):
    shutil.copy(kit.ROOT / "run", tmp_path)
    shutil.copytree(kit.ROOT / "examples", tmp_path / "examples")
    for name, target in {"deploy/install-deps": "/bin/true", "deploy/build": "/bin/true",
                         "build/tracedepot": kit.BINARY}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    return tmp_path


@contextlib.contextmanager
def running(tree, *flags, until):
    """Yields a client once `until` is printed."""
    log = tree / "log"
    with log.open("w") as out:
        process = subprocess.Popen([tree / "run", "--listen", "127.0.0.1:0", *flags], cwd=tree,
                                   env=environment(), stdout=out, stderr=out)
    try:
        kit.wait_until(lambda: until in log.read_text(), f"./run to print {until!r}")
        yield kit.Client(log.read_text().split("is listening on ")[1].split()[0])
    finally:
        process.terminate()
        status = process.wait(30)
    check_sanitizers(log.read_text())
    assert status == 0


def names(api):
    return [trace["name"] for trace in api.json("/v1/traces")["traces"]]


@pytest.mark.parametrize("flags", [[], ["--data", "my data"], ["--data=my data"]])
def test_only_an_empty_data_folder_gets_the_example(tree, flags):
    with running(tree, *flags, until="  curl ") as api:
        assert names(api) == ["calendar_test"] * 2
        for trace in api.json("/v1/traces")["traces"]:
            assert trace["recording"]["backend"] in ("intel-pt", "translator")

    (tree / "examples/record").write_text("#!/bin/sh\ntouch again\n")
    with running(tree, *flags, until="is listening") as api:
        assert len(names(api)) == 2
    assert not (tree / "again").exists()


def test_it_serves_though_the_example_cannot_be_recorded(tree):
    (tree / "examples/calendar_test.c").write_text("#error broken\n")
    with running(tree, until="could not be recorded") as api:
        assert names(api) == []
