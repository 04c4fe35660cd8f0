"""From the first byte of an upload to `ready`."""

import time

import kit
from indexing import scratch
from workload import RUNS, Folder, Row, empty_daemon, record, run, seconds


def translated(folder, *command):
    """The archive of a whole run."""
    record(folder, *command, backend="translator")
    return kit.Bundle.read(folder).tar()


def upload_seconds(archive, runs=2 * RUNS, **options):
    def once():
        with empty_daemon() as daemon:
            return seconds(daemon.api.upload, archive, **options)

    return min(once() for _ in range(runs))


def upload(workload):
    ready = upload_seconds(workload.archive)
    yield Row("upload to ready", ready, "libipt, counting", workload.race[0], "s")
    yield Row("  of that, until it is stored", upload_seconds(workload.archive, wait=False),
              "to ready", ready, "s")


def compiler(_):
    """libipt counts only once, for that takes long."""
    with scratch() as inputs, scratch() as path:
        (inputs / "unit.cc").write_text("#include <regex>\nint main() { return 0; }\n")
        run("g++", "-E", "unit.cc", "-o", "unit.ii", cwd=inputs)
        archive = translated(path, run("gcc", "-print-prog-name=cc1plus").strip(), "-quiet",
                             "-O2", "-fpreprocessed", inputs / "unit.ii",
                             "-o", inputs / "unit.s")
        folder = Folder(path)
        instructions, _ = folder.index()
        yield Row(f"upload to ready, a C++ compiler ({instructions / 1e6:.0f} M)",
                  upload_seconds(archive, RUNS), "libipt, counting",
                  seconds(folder.count_by_libipt), "s")
        yield Row("  its index pass, two cores", folder.index_seconds(2), "one core",
                  folder.index_seconds(1), "s")


def known(_):
    """A short run, most of whose time goes to libc's DWARF where libc6-dbg is installed. The first
    upload stores the modules, the next two read them, and the later ones have their atlases."""
    with scratch() as path, empty_daemon() as daemon:
        archive = translated(path, "ls", "/")
        _, *before = [seconds(daemon.api.upload, archive) for _ in range(3)]
        kit.wait_until(lambda: "symbols kept" in daemon.log(), "an atlas")
        time.sleep(2)  # for those of the other modules
        yield Row("upload to ready, ls, with known modules",
                  min(seconds(daemon.api.upload, archive) for _ in before),
                  "before they are known", min(before), "s")
