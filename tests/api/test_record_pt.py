"""`record` and `doctor` on the real kernel, with a software event in the place of Intel PT."""

import ctypes
import json
import os
import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

import kit
from kit import run_command

PR_CAPBSET_DROP, CAP_IPC_LOCK = 24, 14
Env = dict[str, str]


@pytest.fixture(scope="module")
def pt(tmp_path_factory: pytest.TempPathFactory) -> Env:
    """The environment in which tracedepot sees Intel PT."""
    if re.search(rb"lib[at]san", subprocess.check_output(["ldd", kit.BINARY])):
        pytest.skip("a sanitizer must be the first library")
    folder = tmp_path_factory.mktemp("pt")
    subprocess.run(["cc", "-shared", "-fPIC", kit.ROOT / "tests/api/programs/software_pt.c",
                    "-o", folder / "pt.so"], check=True)
    (folder / "format").mkdir()
    (folder / "type").write_text("11\n")
    (folder / "format/tsc").write_text("config:10\n")
    env = {"LD_PRELOAD": str(folder / "pt.so"), "SOFTWARE_PT": str(folder)}
    result = run_command("record", "--backend=intel-pt", "--on-failure", "true", env=env)
    if re.search("perf_event_(paranoid|open)", result.stderr):
        pytest.skip(f"no perf events here: {result.stderr}")
    return env


def limited(which: int, soft: int, hard: int) -> Callable[[], None]:
    """Sets a limit, and makes it hold for root too."""
    def prepare() -> None:
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0)
        resource.setrlimit(which, (soft, hard))
    return prepare


def record(pt: Env, folder: Path, script: str, *flags: str,
           prepare: Callable[[], None] | None = None) -> subprocess.CompletedProcess[str]:
    return run_command("record", "-o", folder / "trace", *flags, "--", "sh", "-c", script,
                       env=pt, preexec_fn=prepare, cwd=folder)


def described(folder: Path) -> dict:
    return json.loads((folder / "trace/trace.json").read_text())


def needs_a_lock_limit() -> None:
    settings = Path("/proc/sys/kernel")
    if (int((settings / "perf_event_paranoid").read_text()) < 0 or
            int((settings / "perf_event_mlock_kb").read_text()) > 516):
        pytest.skip("this kernel lets anyone lock more")


def test_a_command_is_kept_whole_with_its_children_and_output(pt: Env, tmp_path: Path) -> None:
    result = record(pt, tmp_path, "for i in $(seq 50); do /bin/true; done; echo hello; exit 3",
                    "--backend=intel-pt")
    assert (result.returncode, result.stdout) == (3, "hello\n")
    assert "intel-pt backend, the whole run" in result.stderr
    assert len(described(tmp_path)["processes"]) == 52
    assert len(described(tmp_path)["cpus"]) == os.cpu_count()
    assert any(b"hello\n" in path.read_bytes() for path in tmp_path.glob("trace/**/*output*")
               if path.is_file())


def test_auto_takes_the_translator_without_locked_memory(pt: Env, tmp_path: Path) -> None:
    needs_a_lock_limit()
    result = record(pt, tmp_path, "echo once; exit 3",
                    prepare=limited(resource.RLIMIT_MEMLOCK, 65536, 65536))
    assert (result.returncode, result.stdout) == (3, "once\n")
    assert re.search("translator backend, the whole run.*perf_event_mlock_kb", result.stderr)


def test_auto_takes_the_translator_without_descriptors(pt: Env, tmp_path: Path) -> None:
    result = record(pt, tmp_path, "echo once; exit 3",
                    prepare=limited(resource.RLIMIT_NOFILE, 24, 24))
    assert (result.returncode, result.stdout) == (3, "once\n")
    assert re.search("translator backend.*open files", result.stderr)


@pytest.mark.parametrize("flag, why", [("--no-tsc", "miss the start"), ("--repeat=2", "schedule")])
def test_auto_takes_the_translator_where_it_does_more(pt: Env, tmp_path: Path, flag: str,
                                                      why: str) -> None:
    assert re.search(f"translator backend.*{why}", record(pt, tmp_path, "true", flag).stderr)


def test_limits_are_raised_but_not_for_the_command(pt: Env, tmp_path: Path) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    result = record(pt, tmp_path, "ulimit -n", "--backend=intel-pt", "--repeat=2",
                    prepare=limited(resource.RLIMIT_NOFILE, 24, hard))
    assert (result.returncode, result.stdout) == (0, "24\n24\n"), result.stderr


def test_each_round_gives_its_locked_memory_back(pt: Env, tmp_path: Path) -> None:
    needs_a_lock_limit()
    result = record(pt, tmp_path, "echo >> rounds; test $(wc -l < rounds) -lt 6",
                    "--backend=intel-pt", "--repeat=9",
                    prepare=limited(resource.RLIMIT_MEMLOCK, 65536, 65536))
    assert result.returncode == 1 and "Round 6 failed" in result.stderr, result.stderr


def test_doctor_checks_what_works_here() -> None:
    result = run_command("doctor", env={"PATH": "/nonexistent"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^translator: works: all \d{6} instructions", result.stdout, re.M)
    assert re.search(r"^intel-pt: (works|unavailable): \w", result.stdout, re.M)
    assert re.search(r"^emulator: (works|unavailable): \w", result.stdout, re.M)
    assert re.search(r"^auto: takes the (intel-pt|translator) backend: \w", result.stdout, re.M)


def test_doctor_notices_a_trace_without_the_expected_path(pt: Env) -> None:
    result = run_command("doctor", env=pt)
    assert result.returncode == 1
    assert "intel-pt: FAILED: the parent's path is wrong" in result.stdout
    assert "translator: works" in result.stdout
