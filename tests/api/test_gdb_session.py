"""How `tracedepot gdb` begins, serves editors, and keeps a trace's files on the user's machine."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

import kit
from kit.daemon import environment
from kit.debugger import (at, batch, cache, debugged, line, needs_gdb, noting, places, replay,
                          stops, url)
from kit.emulated import PROGRAMS, Run
from test_access import create

pytestmark = needs_gdb


@pytest.fixture(scope="module")
def crash() -> Run:
    return Run(debugged("-O0"), "crash", flags=["--keep-memory", "--source-root", PROGRAMS],
               backend="translator")


@pytest.fixture(scope="module")
def stored(shared_daemon, crash) -> kit.Trace:
    return crash.upload(shared_daemon.api)


def on_path() -> dict[str, str]:
    return environment(cache() | {"PATH": f"{kit.BINARY.parent}:{os.environ['PATH']}"})


def test_a_link_leads_back_to_its_moment(stored):
    text = replay(stored, f"break {at('before')}", *noting("reverse-continue"), "monitor link",
                  *noting("monitor suspect 1", "monitor goto 0"), "monitor suspect 99")
    link, tid, index = re.search(rf"(\S+/#/traces/{stored.id}\?tid=(\d+)&at=(\d+))", text).groups()
    assert stored.json(f"/threads/{tid}/stack", at=index)["frames"][0]["line"] == line("before")
    there, suspect, start = places(text)
    assert suspect[1] == stored.json("/explanation")["suspects"][0]["line"] and start[0] != "fault"
    assert "there is no suspect 99" in text
    assert places(replay(link, "python note()")) == [there]


def test_values_need_their_scope_and_the_token_is_in_no_command_line(start_daemon, crash):
    daemon = start_daemon()
    trace = crash.upload(daemon.api)
    token = create(daemon.data, "reader", "read")
    text = replay(trace.id, "print sink", "python note()",
                  "shell cat /proc/$PPID/cmdline $(sed 's|[0-9]*|/proc/&/cmdline|g' "
                  "/proc/$PPID/task/$PPID/children)",
                  flags=("--server", daemon.api.url, "--token", token))
    assert "scope 'memory'" in text and "$1 = <unavailable>" in text
    assert places(text)[0][:2] == ("fault", line("fault"))
    assert "\0--stdio\0" in text and token not in text


def test_it_says_when_the_memory_is_another_programs(api):
    run = Run("sh", "-c", '"$0" crash; exit 1', debugged("-O0"), flags=["--keep-memory"],
              backend="translator")
    trace = run.upload(api)
    shell = str(min(thread["tid"] for thread in trace.json("/threads")["threads"]
                    if thread["name"] == "sh"))
    assert "not this program's" in replay(trace, flags=("--thread", shell))
    assert "not this program's" not in replay(trace)


@pytest.mark.parametrize("flags, complaint", [
    (["--listen", "192.0.2.1:2345"], "loopback"), (["--stdio", "--setup"], "only one of"),
    (["--at", "99999999999"], "has no instruction"), (["--thread", "7&x"], "its tid or 'main'"),
    (["--debugger", "/nonexistent"], "install the package gdb")])
def test_wrong_options_are_refused(stored, flags, complaint):
    result = kit.run_command("gdb", *flags, url(stored), env=cache())
    assert result.returncode and complaint in result.stderr


def test_a_plain_gdb_can_connect_to_a_port(stored):
    with subprocess.Popen([kit.BINARY, "gdb", "--listen", "127.0.0.1:0", url(stored)], text=True,
                          env=on_path(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().split()[-1]
            text = subprocess.check_output(
                ["gdb", *batch(f"target remote {address}", "break scale",
                               *noting("reverse-continue", "reverse-finish"),
                               "watch sink", "continue", "delete")],
                env=on_path(), text=True, stderr=subprocess.STDOUT, timeout=60)
            errors = server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert [[frame[0] for frame in stack] for stack in stops(text)] == [
        ["scale", "fault", "crash", "main"], ["fault", "crash", "main"]]
    assert server.returncode == 0 and "a watchpoint needs values" in errors and "setup.py" in text


class Editor:
    """Drives GDB's machine interface, as VS Code's C/C++ extension does."""

    def __init__(self, gdb: subprocess.Popen[str]) -> None:
        self.gdb, self.count = gdb, 1000

    def ask(self, command: str, stops: bool = False) -> str:
        """Its result or, if it resumes the program, the notice of the stop."""
        self.count += 1
        if not command.startswith("-"):
            command = f"-interpreter-exec console {json.dumps(command)}"
        print(f"{self.count}{command}", file=self.gdb.stdin, flush=True)
        result = stop = ""
        while not result or (stops and not stop):
            record = self.gdb.stdout.readline()
            assert record and not record.startswith(f"{self.count}^error"), (command, record)
            result = result or (record if record.startswith(f"{self.count}^") else "")
            stop = record if record.startswith("*stopped") else stop
        return stop if stops else result

    def move(self, command: str) -> tuple[str, int]:
        stop = self.ask(command, stops=True)
        reason, number = re.search(r'reason="(.*?)".*line="(\d+)"', stop).groups()
        return reason, int(number)


def test_the_manuals_launch_configuration_works(stored):
    page = (kit.ROOT / "docs/gdb.md").read_text().replace("${input:trace}", url(stored))
    launch, = json.loads(re.search("```json\n(.*?)```", page, re.S)[1])["configurations"]
    with subprocess.Popen(["timeout", "120", "gdb", "--interpreter=mi", "-nx"], text=True,
                          env=on_path(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as gdb:
        editor = Editor(gdb)
        editor.ask("-gdb-set mi-async on")
        editor.ask("-gdb-set stop-on-solib-events 1")
        *before, connect = (each["text"] for each in launch["customLaunchSetupCommands"])
        for command in before:
            editor.ask(command)
        assert f'line="{line("fault")}"' in editor.ask(connect, stops=True)
        assert editor.ask("-thread-info").count("target-id=") == 2
        source = re.search('fullname="(.*?)"', editor.ask("-stack-list-frames 0 1000"))[1]
        assert source.startswith(cache()["XDG_CACHE_HOME"])
        assert 'value="40"' in editor.ask('-var-create --thread 1 --frame 0 - * "offset"')
        editor.ask(f"-break-insert -f {source}:{line('before')}")
        assert editor.move("-exec-continue --reverse") == ("breakpoint-hit", line("before"))
        assert 'value=""' in editor.ask('-var-create --thread 1 --frame 0 - * "offset"')
        assert editor.move("-exec-step --thread 1") == ("end-stepping-range", line("scale"))
        assert editor.move("-exec-finish --thread 1") == ("location-reached", line("before"))
        assert editor.move("-exec-next --thread 1") == ("end-stepping-range", line("fault"))
        editor.ask("-break-delete")
        assert "solib-event" not in editor.ask("-exec-continue --reverse", stops=True)
        assert f'line="{line("fault")}"' in editor.ask("-exec-continue", stops=True)
        editor.ask("-gdb-exit")
    assert gdb.returncode == 0


def test_source_and_debug_files_come_from_the_server_and_nothing_else_does(api, tmp_path):
    """The build is gone by then. Its program carries a script, and its trace has unsafe names."""
    tree, canary = tmp_path / "my tree", tmp_path / "canary"
    (tree / "build").mkdir(parents=True)
    (tree / "a.c").write_text(
        '__asm__(".pushsection .debug_gdb_scripts,\\"MS\\",@progbits,1; .byte 4\\n"\n'
        f'        ".ascii \\"x\\\\nopen(\'{canary}\', \'w\')\\\\n\\\\0\\"; .popsection");\n'
        "int main(int count) { return *(volatile int *)(long)count; } // the kept text\n")
    name = "a;b $(x) `y`'\"-gdb.py"
    subprocess.run("gcc -g -w -gsplit-dwarf -c ../a.c && gcc a.o -o a"
                   " && objcopy --only-keep-debug a a.dbg"
                   f" && objcopy -g --add-gnu-debuglink=a.dbg a {shlex.quote(name)}",
                   shell=True, check=True, cwd=tree / "build")
    run = Run(tree / "build" / name, flags=["--source-root", tree], backend="translator")
    shutil.rmtree(tree)
    bundle = kit.Bundle.read(run.folder)
    sources = bundle.description["tracedepot"]["sources"]
    sources += [{"path": path, "file": sources[0]["file"]}
                for path in ("../" * 30 + str(canary), "/" + "../" * 30 + str(canary), "x" * 300,
                             sources[0]["path"] + "/below")]
    result = kit.run_command("gdb", url(api.upload(bundle)), "--", *batch("frame", "info args"),
                             "-ex", "show auto-load", "-ex", "edit",
                             "-iex", "set auto-load safe-path /",
                             env={"XDG_CACHE_HOME": f"{tmp_path}/my cache", "EDITOR": "true"})
    assert "// the kept text" in result.stdout and "count = <unavailable>" in result.stdout, result
    assert not canary.exists() and "cannot be edited" in result.stderr
    assert re.findall(r"([\w-]+): .* is on\.", result.stdout) == ["local-gdbinit"]
