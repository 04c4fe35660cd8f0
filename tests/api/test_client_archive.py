"""The client's archive needs only glibc, and a server hands it out. See also tests/bare-roots."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import kit
from kit.daemon import environment

ARCHIVE = kit.BINARY.with_name("tracedepot-client.tar.gz")
GLIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libpthread.so.0", "libresolv.so.2"}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    if not ARCHIVE.exists():
        pytest.skip("the target `client` has not been built")
    folder = tmp_path_factory.mktemp("client")
    subprocess.run(["tar", "xzf", ARCHIVE], cwd=folder, check=True)
    return (folder / "tracedepot-client").rename(folder / "moved here")


def test_it_asks_only_for_its_own_files_and_the_glibc_that_the_manual_names(top):
    libraries = list((top / "lib/tracedepot").iterdir())
    headers = subprocess.check_output(["objdump", "-p", top / "bin/tracedepot", *libraries],
                                      text=True)
    assert set(re.findall(r"NEEDED +(\S+)", headers)) - {path.name for path in libraries} <= GLIBC
    assert not GLIBC & {path.name for path in libraries}
    assert set(re.findall(r"R(?:UN)?PATH +(\S+)", headers)) \
        == {"$ORIGIN", "$ORIGIN/../lib/tracedepot"}
    minor = max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))
    for text in top / "README", kit.ROOT / "docs/install.md":
        assert f"glibc 2.{minor} or later" in text.read_text()
    packages = re.findall(r"^(\S+) +\S+=\d", (top / "README").read_text(), re.M)
    assert {"libcurl4", "libarchive-dev"} <= set(packages)
    assert all((top / "licenses" / name).stat().st_size for name in packages)


def test_it_works_through_a_link_on_its_own_libraries_and_leaves_no_mark(top, tmp_path, api):
    link = tmp_path / "link"
    link.symlink_to(top / "bin/tracedepot")
    # A job's own libraries must not take the place of ours.
    (tmp_path / "libcurl.so.4").write_text("not a library")
    env = environment({"TRACEDEPOT_SERVER": api.url, "LD_LIBRARY_PATH": str(tmp_path)})

    def run(*command, **extra):
        return subprocess.run(command, env=env | extra, cwd=tmp_path, capture_output=True,
                              text=True, timeout=60, check=True)

    assert run(link, "record", "-o", "out", "--", "env").stdout == run("env").stdout
    pushed = run(link, "push", "out", LD_DEBUG="files")
    loaded = {Path(path).resolve() for path in re.findall(r"calling init: (.*)", pushed.stderr)}
    assert top / "lib/tracedepot/libcurl.so.4" in loaded
    assert {path.name for path in loaded if top not in path.parents} <= GLIBC
    trace_id = re.search(r"\b[0-9a-f]{16}\b", pushed.stdout)[0]
    assert run(link, "explain", trace_id).stdout


def test_a_server_hands_it_to_any_token_or_says_how_to_make_it(tmp_path, monkeypatch, start_daemon):
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr(kit.daemon, "BINARY", shutil.copy(kit.BINARY, tmp_path / "bin"))
    daemon = start_daemon()
    assert "deploy/package" in kit.problem(daemon.api.get("/v1/client"), 404)["detail"]

    (tmp_path / "lib/tracedepot").mkdir(parents=True)
    (tmp_path / "lib/tracedepot" / ARCHIVE.name).write_bytes(b"an archive")
    token = kit.run_command("token", "create", "--data", daemon.data, "--name", "ci",
                            "--scope", "upload", check=True).stdout.strip()
    reply = daemon.api.get("/v1/client", headers={"Authorization": f"Bearer {token}"})
    assert reply.content == b"an archive"
    assert reply.headers["ETag"] == f'"{hashlib.sha256(reply.content).hexdigest()}"'
    kit.problem(daemon.api.get("/v1/client"), 401)
