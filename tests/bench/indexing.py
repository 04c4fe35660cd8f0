"""The index pass on other packets, programs and sizes, and beside other tools."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from workload import (CORPUS, MB, PROGRAMS, RUNS, Folder, Row, Workload, anonymous_bytes,
                      cpu_seconds, empty_daemon, record, run, seconds)

PSB = b"\x02\x82" * 8
DWARF_BYTES = 300 * MB


@contextlib.contextmanager
def scratch(original=None):
    with tempfile.TemporaryDirectory() as folder:
        if original:
            shutil.copytree(original, folder, dirs_exist_ok=True)
        yield Path(folder)


def beside_libipt(what, path):
    folder = Folder(path)
    instructions, share = folder.index()
    rounds = [(cpu_seconds(folder.check_by_libipt, instructions), cpu_seconds(folder.index))
              for _ in range(RUNS)]
    libipt, one_core = map(min, zip(*rounds))
    return Row(f"index pass, {what} ({instructions / 1e6:.0f} M, {share:.0%} by libipt)", one_core,
               "libipt, counting", libipt, "s of CPU")


def has_one_thread(workload):
    return not workload.cpus and len(workload.baseline_commands) == 1


def styles(workload):
    for style, what in [("hardware", "hardware's packets"),
                        ("uncompressed", "with long TNTs and plain returns"),
                        ("per-cpu", "per CPU")] if has_one_thread(workload) else []:
        with scratch(workload.folder) as folder:
            run(PROGRAMS / "restyle", folder, style)
            yield beside_libipt(what, folder)


def gaps(workload: Workload) -> Iterator[Row]:
    """The trace's first tenth, without libc. libipt alone would lose the rest of each segment."""
    if not has_one_thread(workload):
        return
    with scratch(workload.folder) as path:
        folder = Folder(path)
        os.truncate(folder.baseline_commands[0][1], folder.raw_bytes // 10)
        for process in folder.processes:
            process["modules"] = [module for module in process["modules"]
                                  if "/libc.so" not in module["systemPath"]]
        (path / "trace.json").write_text(json.dumps(folder.description))
        _, share = folder.index()
        yield Row(f"index pass, without libc ({share:.0%} by libipt)", cpu_seconds(folder.index),
                  "all by libipt", cpu_seconds(run, *folder.index_command(1, "libipt")),
                  "s of CPU")


def recorded_programs() -> Iterator[tuple[str, Path]]:
    """Two interpreters, a compressor and a compiler."""
    chance = random.Random(0)
    with scratch() as inputs:
        (inputs / "text").write_text(" ".join(f"{chance.paretovariate(0.3):.0f}"[:9]
                                              for _ in range(100_000)))
        (inputs / "unit.c").write_text(unit(40, "int"))
        compiler = run("gcc", "-print-prog-name=cc1").strip()
        for name, command in [
            ("Python", ["/usr/bin/python3", "-c", "import difflib, sys; words = open(sys.argv[1])"
                        ".read().split(); difflib.SequenceMatcher(None, words[:2000], "
                        "words[2000:4000], False).ratio()", inputs / "text"]),
            ("Perl", ["perl", "-ne", r"for (split) { $n{$_}++; s/(\d)\1/<$1>/g }",
                      inputs / "text"]),
            ("xz", ["xz", "-T1", "-k", inputs / "text"]),
            ("GCC", [compiler, "-quiet", "-O2", inputs / "unit.c", "-o", inputs / "unit.s"]),
        ]:
            with scratch() as folder:
                record(folder, *command, backend="translator")
                yield name, folder


def programs(_):
    for name, folder in recorded_programs():
        yield beside_libipt(name, folder)


def unit(functions, prefix):
    members = "".join(f"long member_{number};" for number in range(100))
    return "".join(f"struct s{n} {{ {members} }};\n{prefix} f{n}(struct s{n} *s, int n) {{\n"
                   f"  long sum = 0;\n  while (n--)\n    sum += s[n].member_{n % 100} / (n + 3);\n"
                   "  return sum;\n}\n" for n in range(functions))


def peak_megabytes(folder):
    peak = 0
    with subprocess.Popen(folder.index_command(1), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(0.002)
    return peak / MB


def beside(what, path, baseline_name, baseline):
    folder = Folder(path)
    yield Row(f"index pass, {what}", folder.index_seconds(), baseline_name,
              baseline.index_seconds(), "s")
    yield Row("  its peak anonymous memory", peak_megabytes(folder), baseline_name,
              peak_megabytes(baseline), "MB")


def longer(workload):
    with scratch(workload.folder) as folder:
        path = Folder(folder).baseline_commands[0][1]
        packets = path.read_bytes()
        with path.open("ab") as file:
            file.writelines([packets] * 9)
        yield from beside("the trace ten times over", folder, "the trace once", workload)
        yield Row("  on two cores", Folder(folder).index_seconds(2), "one core",
                  Folder(folder).index_seconds(1), "s")


def many_threads(workload):
    packets = workload.baseline_commands[0][1].read_bytes()
    cuts = [packets.find(PSB, len(packets) * number // 1000) for number in range(1000)]
    with scratch(workload.folder) as folder:
        description = Folder(folder).description
        threads = description["processes"][0]["threads"] = []
        for tid, (start, end) in enumerate(zip(cuts, cuts[1:] + [None]), 1):
            (folder / f"{tid}.pt").write_bytes(packets[start:end])
            threads.append({"tid": tid, "iptTrace": f"{tid}.pt"})
        (folder / "trace.json").write_text(json.dumps(description))
        yield from beside("the trace cut into 1,000 threads", folder, "one thread", workload)


def much_dwarf():
    """Two units are linked many times over. Those that have a constructor run."""
    with scratch() as sources, scratch() as with_dwarf, scratch() as without:
        text = unit(500, "__attribute__((used)) static int")
        (sources / "idle.c").write_text(text)
        (sources / "busy.c").write_text(
            text + "__attribute__((constructor)) static void start(void) { f7(0, 0); }")
        (sources / "main.c").write_text("int main(void) { return 0; }")
        run("gcc", "-g", "-c", "idle.c", "busy.c", "main.c", cwd=sources)
        run("gcc", "main.o", "idle.o", "-o", "one", cwd=sources)
        tens = DWARF_BYTES // (sources / "one").stat().st_size // 9
        objects = (["busy.o"] + ["idle.o"] * 9) * tens
        run("gcc", "-fuse-ld=lld", "main.o", *objects, "-o", "program", cwd=sources)
        run("strip", "-g", "program", "-o", "stripped", cwd=sources)
        size = (sources / "program").stat().st_size - (sources / "stripped").stat().st_size
        record(with_dwarf, sources / "program")
        record(without, sources / "stripped")
        yield from beside(f"{size / MB:.0f} MB of DWARF, a tenth of its units run", with_dwarf,
                          "the same, stripped", Folder(without))


def scale(workload):
    if has_one_thread(workload):
        yield from longer(workload)
        yield from many_threads(workload)
    yield from much_dwarf()


def tools(_):
    """LLDB and perf, where they and a 27 M-instruction trace are at hand."""
    bundle, perf_data = (CORPUS / kind / "sqlite-27m.tar.zst" for kind in ("bundles", "perf"))
    if not bundle.exists():
        return
    with scratch() as folder, empty_daemon() as daemon:
        run("tar", "-xf", bundle, "-C", folder)
        run("tar", "-cf", folder / "bundle.tar", "-C", folder, "trace.json", "threads", "modules")
        archive = (folder / "bundle.tar").read_bytes()
        ours = seconds(lambda: daemon.api.upload(archive).page("main", start=-1))
        what = "27 M instructions: upload, and show the last"
        if shutil.which("lldb-22"):
            yield Row(what, ours, "LLDB 22, the same", seconds(
                run, "lldb-22", "-b", "-o", "trace load trace.json", "-o",
                "thread trace dump instructions -c 1", cwd=folder), "s")
        if shutil.which("perf"):
            run("tar", "-xf", perf_data, "-C", folder)
            yield Row(what, ours, "perf script, decoding only", seconds(
                run, "perf", "script", "--itrace=e", "--symfs=.", cwd=folder), "s")
