"""cmake --install: the files work wherever they are moved, without the checkout."""

import gzip
import json
import os
import re
import subprocess

import pytest

import kit
from kit.daemon import environment

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
# Completes $2 as bash does on Tab at its end. The other arguments are its words.
COMPLETE = f"""
source {BASH_COMPLETION}
source "$1"
COMP_LINE=$2 COMP_POINT=${{#2}} COMP_WORDS=("${{@:3}}") COMP_CWORD=$(($# - 3))
_tracedepot
printf '%s\\n' "${{COMPREPLY[@]}}"
"""


def output(*command, env=None, **options):
    return subprocess.check_output(command, env=environment(env), text=True, timeout=120, **options)


def install(prefix, **env):
    # Naming the component spares the install_manifest.txt of a real installation.
    output("cmake", "--install", kit.BINARY.parent, "--prefix", prefix,
           "--component", "Unspecified", env=env)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    install(folder / "first", DESTDIR="")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def options(prefix):
    """Each command's options, as its --help gives them."""
    binary = prefix / "bin/tracedepot"
    return {name: re.findall(r"^  (?:-\w,|   ) (--\S+)", output(binary, name, "--help"), re.M)
            for name in re.findall(r"^  ([a-z-]+) ", output(binary, "--help"), re.M)}


@pytest.fixture
def complete(prefix, tmp_path):
    (tmp_path / "a.dat").touch()
    (tmp_path / "a.d").mkdir()

    def complete(line):
        line = f"tracedepot {line}"
        words = re.findall(r"[:=]|[^:= ]+|(?<= )$", line)
        script = prefix / "share/bash-completion/completions/tracedepot"
        return set(output("bash", "-c", COMPLETE, "-", script, line, *words, cwd=tmp_path).split())
    return complete


@pytest.mark.parametrize("backend", ["translator", "emulator"])
def test_it_records_serves_and_decodes(prefix, tmp_path, monkeypatch, start_daemon, backend):
    binary = tmp_path / "link"
    binary.symlink_to(prefix / "bin/tracedepot")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kit.daemon, "BINARY", binary)
    assert re.fullmatch(r"tracedepot \d+\.\d+\.\d+\n", output(binary, "--version"))

    daemon = start_daemon()
    assert os.path.samefile(f"/proc/{daemon.process.pid}/exe", binary)
    output("cc", "-g", prefix / "share/doc/tracedepot/examples/calendar_test.c", "-o", "test")
    output(binary, "record", "--backend", backend, "--push", daemon.url, "--", "./test", "2024")

    [record] = daemon.api.json("/v1/traces")["traces"]
    trace = kit.Trace(daemon.api, record).refresh()
    assert "calendar_test.c" in json.dumps(trace.json("/threads/main/instructions", start=-5000,
                                                      count=5000))
    assert not trace.errors()


def test_the_manual_and_the_contract_are_there(prefix):
    folder = prefix / "share/doc/tracedepot"
    for link in re.findall(r"\]\(((?:docs|openapi|examples)/[^#)]+)",
                           (folder / "README.md").read_text()):
        assert (folder / link).exists()
    assert (folder / "openapi/openapi.yaml").read_text().startswith("openapi:")


def test_the_unit_names_the_prefix_of_the_installation(prefix):
    unit = (prefix / "lib/systemd/system/tracedepot.service").read_text()
    assert f'\nExecStart="{prefix.parent}/first/bin/tracedepot" serve\n' in unit


def test_an_installation_in_usr_keeps_the_settings(tmp_path):
    settings = tmp_path / "etc/tracedepot/tracedepot.env"
    install("/usr", DESTDIR=str(tmp_path))
    assert "TRACEDEPOT_LISTEN" in settings.read_text()
    settings.write_text("mine")
    install("/usr", DESTDIR=str(tmp_path))
    assert settings.read_text() == "mine"


def test_the_man_page_renders_and_has_every_option(prefix, options):
    source = gzip.decompress((prefix / "share/man/man1/tracedepot.1.gz").read_bytes())
    page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=source,
                          capture_output=True, check=True)
    assert not page.stderr
    parts = re.split(r"^   tracedepot ([a-z-]+)", page.stdout.decode(), flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert list(sections) == list(options)
    for name, section in sections.items():
        assert {*re.findall(r"^ {7}(?:-\w, )?(--\S+)", section, re.M), "--help"} >= {*options[name]}
    assert "(default: 127.0.0.1:8734)" in sections["serve"]


def test_completion_has_every_command_and_option(complete, options):
    assert "--data" in options["serve"]
    assert complete("") == {*options, "help", "--help", "--version"}
    for name in options:
        assert complete(f"{name} --") == set(options[name])


@pytest.mark.parametrize("line, offers", [
    ("help rec", {"record"}),
    ("serve --data a", {"a.d"}),
    ("serve -d a", {"a.d"}),
    ("serve --tls-key=a", {"a.d", "a.dat"}),
    ("serve --listen ", set()),
    ("push --tag a:b --pin a", {"a.d", "a.dat"}),
    ("pull a", set()),
    ("pull 5f0c a", {"a.d"}),
    ("token --data a.d re", {"reset", "revoke"}),
    ("record --backend ", {"auto", "intel-pt", "translator", "emulator"}),
    ("record --push http://127.0.0.1:1 --quiet sha256su", {"sha256sum"}),
    ("record --tag=a:b -- tracedepot sho", {"show"}),
])
def test_completion_knows_what_each_word_is(complete, line, offers):
    assert complete(line) == offers
