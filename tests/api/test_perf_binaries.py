"""Where the code of a perf.data comes from: the upload, kcore, and the machine that pushes it."""

import lzma
import os
import struct
import subprocess

import pytest

import kit
import kit.folder
from kit import perf
from kit.program import KERNEL_ADDRESS
from test_commands import fail, push, succeed

TEXT = KERNEL_ADDRESS + 0x1a001000  # as KASLR might place it
MODULE = 0xffffffffc0400000
MODULE_PATH = "/lib/modules/6.1.0/kernel/drivers/net/dummy.ko"

KERNEL = """
.globl _text, _stext
_text:
_stext:
FUNCTION _start
    hlt
END _start

FUNCTION net_interrupt
    {entry}
    push %rax
    call *%rax                  # to {callee}
    pop %rax
    iretq
END net_interrupt

.globl helper
FUNCTION helper
    ret
END helper

FUNCTION __fentry__
    ret
END __fentry__
"""

DRIVER = """
FUNCTION dummy_poll
1:  dec %ecx
    jnz 1b
    ret
END dummy_poll
"""


def write(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def at_home(folder):
    return {"HOME": str(folder), "PATH": os.environ["PATH"], "PERF_BUILDID_DIR": ""}


def run_perf(home, *arguments):
    return subprocess.run(["perf", *arguments], cwd=home, check=True, text=True, timeout=60,
                          env={"HOME": str(home), "PATH": os.environ["PATH"]},
                          stdout=subprocess.PIPE).stdout


class Recording:
    """A run of a program that no daemon has seen."""

    def __init__(self, mark, **options):
        self.program = kit.demo(mark=mark, **options)
        self.thread = kit.record(self.program, 300)
        self.perf = perf.of_thread(self.thread)

    def upload(self, api, files):
        return api.upload(kit.tar({"perf.data": self.perf.file(), **files}))

    def decodes_in(self, trace):
        return trace.addresses() == self.thread.addresses and not trace["warnings"]

    def cache(self, home):
        """Has perf put the program into its build-id cache, from where it then goes missing."""
        write(home, {"built/demo": self.program.data})
        run_perf(home, "buildid-cache", "--add", "built/demo")
        (home / "built/demo").unlink()

    def archive(self, home):
        self.cache(home)
        write(home, {"perf.data": self.perf.file()})
        run_perf(home, "archive", "perf.data")
        return (home / "perf.data.tar.bz2").read_bytes()


@pytest.fixture
def recording(request):
    return Recording(request.node.name)


@pytest.mark.parametrize("path", ["opt/app/demo", "sysroot/opt/app/demo", "demo", "renamed"])
def test_a_binary_is_found_anywhere_in_the_upload(api, recording, path):
    assert recording.decodes_in(recording.upload(api, {path: recording.program.data}))


def test_another_build_is_not_used(api, recording):
    other = kit.demo(mark="another build")
    trace = recording.upload(api, {"opt/app/demo": other.data})
    assert trace.addresses() == []
    assert other.build_id in trace.warnings()["wrong-module"]
    assert recording.program.build_id in trace.warnings()["missing-module"]


@pytest.mark.parametrize("digits", [16, 32, 24, 64])
def test_perf_pads_or_cuts_build_ids_to_20_bytes(api, digits):
    build_id = (f"{digits}ab" * 16)[:digits]
    recording = Recording("odd id", flags=(f"-Wl,--build-id=0x{build_id}",))
    recording.perf.build_ids["/opt/app/demo"] = (perf.USER, build_id.ljust(40, "0")[:40])
    assert recording.decodes_in(recording.upload(api, recording.perf.binaries))
    if digits in (16, 32):
        assert recording.decodes_in(api.upload(recording.perf.file()))


def test_without_ids_one_file_does_not_stand_for_two_paths(api, recording):
    program = recording.program
    recording.perf.map_file(recording.thread, "/opt/old/demo", program.data, 0x800000, None)
    recording.perf.build_ids.clear()
    trace = recording.upload(api, {"app/demo": program.data})
    assert trace.addresses() == recording.thread.addresses
    assert trace.warnings()["missing-module"].startswith("/opt/old/demo")
    assert "ambiguous-module" in recording.upload(api, {"demo": program.data}).warnings()


def test_a_separate_debug_file_gives_source_lines(api, recording, tmp_path):
    write(tmp_path, {"demo": recording.program.data})
    subprocess.run("objcopy --only-keep-debug demo debug && strip demo", shell=True, check=True,
                   cwd=tmp_path)
    trace = recording.upload(api, {name: (tmp_path / name).read_bytes()
                                   for name in ("demo", "debug")})
    assert trace.page(count=1)["instructions"][0]["line"] == recording.thread.instructions[0].line


@pytest.mark.parametrize("way", ["nested", "form", "nested without ids"])
def test_what_perf_archive_writes(api, recording, tmp_path, way):
    archive = recording.archive(tmp_path)
    if way == "nested without ids":
        recording.perf.build_ids.clear()
    if way == "form":
        trace = api.upload(files={"a": ("perf.data", recording.perf.file()), "b": ("b", archive)})
    else:
        trace = recording.upload(api, {"perf.data.tar.bz2": archive})
    assert recording.decodes_in(trace)


def kernel(entry="nopl 0(%rax,%rax,1)", callee="dummy_poll"):
    return kit.assemble(KERNEL.format(entry=entry, callee=callee), "vmlinux",
                        link="kernel").at(TEXT - 0x1000)


def driver():
    return kit.assemble(DRIVER, "dummy", link="shared").at(MODULE - 0x1000)


def kernel_recording(vmlinux, running, *modules, module_id=None):
    """demo(), with traced interrupts."""
    thread = kit.record([kit.demo(), running, *modules], 1500, interrupts=0.02,
                        handler="net_interrupt")
    data = perf.PerfData(kernel=True, timed=False)
    data.map_kernel(vmlinux)
    if module_id:
        data.build_ids[MODULE_PATH] = (perf.KERNEL, module_id)
    for address, path in [(MODULE - 0x1000, "[early]"), (MODULE, MODULE_PATH)]:
        body = struct.pack("<IIQQQ", perf.NO_ID, 0, address, 0x1000, 0)
        data.add(perf.MMAP, body + perf.padded(path.encode() + b"\0"), perf.NO_ID, 0,
                 misc=perf.KERNEL, time=0)
    data.name(thread, "demo", is_exec=True)
    data.map(thread, kit.demo())
    data.packets(thread.stream.data(), thread.tid)
    return thread, data


def kcore_dir(running, module):
    """As `perf record --kcore` copies it: a page of each one's code."""
    pages = {TEXT: running.data[0x1000:0x2000], MODULE: module.data[0x1000:0x2000]}
    core = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2,
                       0, 0, 0)
    for number, address in enumerate(pages, 1):
        core += struct.pack("<IIQQQQQQ", 1, 7, number * 0x1000, address, 0, 0x1000, 0x1000, 0x1000)
    core = b"".join(each.ljust(0x1000, b"\0") for each in [core, *pages.values()])
    names = ["_text", "_stext", "net_interrupt", "__fentry__"]
    symbols = "".join(f"{running.symbols[name]:x} T {name}\n" for name in names)
    symbols += f"{TEXT + 0x1000:x} T _etext\n{MODULE:x} t dummy_poll\t[dummy]\n"
    modules = f"dummy 4096 0 - Live {MODULE:#x}\nearly 4096 0 - Live {MODULE - 0x1000:#x}\n"
    return {"kcore_dir/kcore": core, "kcore_dir/kallsyms": symbols.encode(),
            "kcore_dir/modules": modules.encode()}


@pytest.fixture
def patched():
    """The thread, and the files of a --kcore folder whose kernel no longer calls __fentry__."""
    thread, data = kernel_recording(kernel("call __fentry__"), kernel(), driver())
    return thread, {"data": data.file(), **data.binaries, **kcore_dir(kernel(), driver())}


def test_kcore_gives_the_code_of_the_kernel_and_its_modules_as_it_ran(api, patched):
    thread, files = patched
    trace = api.upload(kit.tar(files))
    rows, events = trace.read()
    assert [int(row["address"], 16) for row in rows] == thread.addresses
    assert [row["function"] for row in rows if int(row["address"], 16) >= TEXT] == [
        each.function for each in thread.instructions if each.address >= TEXT]
    assert {row["module"] for row in rows} == {"demo", "[kernel.kallsyms]", "dummy.ko"}
    assert list(trace.warnings()) == ["missing-module"]
    assert "1 kernel module, such as [early]" in trace.warnings()["missing-module"]
    assert api.upload(trace.download()).addresses() == thread.addresses
    # The patched code must never be served as the vmlinux.
    assert api.get(f"/buildid/{kernel('call __fentry__').build_id}/executable").status_code == 404


def test_perf_reads_the_same_instructions_from_that_folder(patched, tmp_path):
    thread, files = patched
    write(tmp_path / "perf.data", files)
    text = run_perf(tmp_path, "script", "-i", "perf.data", "--symfs", "perf.data",
                    "--itrace=i1ie", "-F", "ip")
    assert [int(word, 16) for word in text.split()] == thread.addresses


@pytest.mark.parametrize("damage, cause", [
    (lambda files: files.pop("kcore_dir/kallsyms"), "no kallsyms"),
    (lambda files: files.update({"kcore_dir/kallsyms": b"ffffffff81000000 T _text\n"}),
     "another boot"),
    (lambda files: files.update({"kcore_dir/kcore": b"junk"}), "not the core file"),
    (lambda files: files.update({"kcore_dir/kcore": files["kcore_dir/kcore"][:5000]}), "cut short"),
])
def test_a_wrong_kcore_is_not_used(api, patched, damage, cause):
    _, files = patched
    del files["vmlinux"]
    damage(files)
    trace = api.upload(kit.tar(files))
    assert cause in trace.warnings()["wrong-module"]
    assert max(trace.addresses()) < TEXT


def test_a_vmlinux_is_moved_to_where_the_kernel_ran(api):
    vmlinux = kernel(callee="__fentry__")
    thread, data = kernel_recording(vmlinux, vmlinux)
    trace = api.upload(data.tar())
    assert trace.addresses() == thread.addresses
    assert "--kcore" in trace.warnings()["unpatched-kernel"]


# As it is in a .ko file, and as it runs.
LOADABLE = """
.type dummy_poll, @function
dummy_poll:
    {entry}
    call {helper}
    call rare
    ret
.size dummy_poll, . - dummy_poll
{between}
.balign 64
.type rare, @function
rare:
    ret
.size rare, 1
"""


@pytest.mark.parametrize("way", ["archive", "push", "later", "no vmlinux"])
def test_a_ko_file_is_linked_as_the_kernel_loaded_it(start_daemon, tmp_path, way):
    daemon, vmlinux = start_daemon(), kernel()
    running = kit.assemble(LOADABLE.format(
        entry=".byte 0x0f, 0x1f, 0x44, 0, 0", between="",
        helper=f"dummy_poll - {MODULE - vmlinux.symbols['helper']}"), "dummy",
        link="kernel").at(MODULE - 0x1000)
    write(tmp_path, {"m.s": LOADABLE.format(
        entry="call __fentry__", helper="helper",
        between='.section .modinfo, "a"; .byte 0; .section .init.text, "ax"; .fill 99;'
                '.section .text.unlikely, "ax"').encode()})
    build_id = os.urandom(20).hex()
    subprocess.run(["sh", "-ec", f"""as -g m.s -o m.o
                    ld -r --unique --build-id=0x{build_id} m.o -o m
                    objcopy --only-keep-debug --compress-debug-sections m m.debug
                    strip -g m -o stripped"""], cwd=tmp_path, check=True)
    module = (tmp_path / ("stripped" if way == "later" else "m")).read_bytes()
    thread, data = kernel_recording(vmlinux, vmlinux, running, module_id=build_id)
    files = {"perf.data": data.file(), **data.binaries}
    if way != "later":
        files[MODULE_PATH[1:]] = lzma.compress(module)
    if way == "no vmlinux":
        del files["vmlinux"]
    trace = (push(daemon, write(tmp_path / "all", files), env=at_home(tmp_path)) if way == "push"
             else daemon.api.upload(kit.tar(files)))
    if way == "later":
        assert "2 kernel modules" in trace.warnings()["missing-module"]
        assert daemon.api.post("/v1/modules", module).ok
        assert daemon.api.post("/v1/modules", (tmp_path / "m.debug").read_bytes()).ok
    rows = trace.refresh().read()[0]
    assert "unpatched-kernel" in trace.warnings()
    if way == "no vmlinux":
        # A call into the kernel is a gap, and never one to the next instruction.
        assert "0xffffffff7ffff000" in str(trace.errors())
        return
    assert {(row["function"], row["line"]) for row in rows if row["module"] == "dummy.ko"} == {
        *(("dummy_poll", line) for line in (4, 5, 6, 7)), ("rare", 13)}
    assert trace.addresses() == daemon.api.upload(trace.download()).addresses() == thread.addresses


@pytest.mark.parametrize("release, is_taken", [(os.uname().release, True), ("2.6.32", False)])
def test_a_vdso_without_an_id_is_that_of_the_same_kernel(recording, tmp_path, release, is_taken):
    data = recording.perf
    data.host, data.release = os.uname().nodename, release
    data.map_file(recording.thread, "[vdso]", recording.program.data, 0x7f0000000000, None)
    write(tmp_path, {"perf.data": data.file(), "demo": recording.program.data})
    log = succeed("validate", tmp_path / "perf.data", env=at_home(tmp_path)).stderr
    assert "--buildid-mmap" not in log and ("[vdso]" not in log) == is_taken


def test_real_recordings_say_what_to_send(api, corpus):
    trace = api.upload((corpus / "public/perf.data.intel_pt-4.14").read_bytes())
    missing = [each["detail"] for each in trace["warnings"] if each["code"] == "missing-module"]
    assert len(missing) == 12
    assert missing[0].startswith("/usr/bin/coreutils (build id c0a88cf4")
    assert missing[-1].startswith("the code of 55 kernel modules")


@pytest.mark.parametrize("place", ["cache", "PERF_BUILDID_DIR", "symfs", "archive", "machine"])
def test_push_gathers_binaries(daemon, recording, tmp_path, place):
    env, flags = at_home(tmp_path / "home"), []
    if place == "cache":
        recording.cache(tmp_path / "home")
    elif place == "PERF_BUILDID_DIR":
        recording.cache(tmp_path / "other")
        env["PERF_BUILDID_DIR"] = str(tmp_path / "other/.debug")
    elif place == "symfs":
        flags = ["--symfs", write(tmp_path / "root", recording.perf.binaries)]
    elif place == "archive":
        write(tmp_path, {"perf.data.tar.bz2": recording.archive(tmp_path / "other")})
    else:
        program = recording.program
        path = write(tmp_path / "bin", {"demo": program.data}) / "demo"
        recording.perf = perf.PerfData(timed=False)
        recording.perf.map_file(recording.thread, str(path), program.data, program.load_address,
                                program.build_id)
        recording.perf.packets(recording.thread.stream.data(), recording.thread.tid)
    path = write(tmp_path, {"perf.data": recording.perf.file()}) / "perf.data"
    assert succeed("validate", path, *flags, env=env).stderr == ""
    assert recording.decodes_in(push(daemon, path, *flags, env=env))


def test_push_lists_what_it_did_not_find(daemon, recording, tmp_path):
    write(tmp_path, {"perf.data": recording.perf.file(),
                     "root/opt/app/demo": kit.demo(mark="another build").data})
    result = succeed("push", tmp_path / "perf.data", "--symfs", tmp_path / "root",
                     "--server", daemon.url, env=at_home(tmp_path))
    assert f"/opt/app/demo (build id {recording.program.build_id}) was not found" in result.stderr
    assert daemon.api.post("/v1/modules", recording.program.data).ok
    trace = kit.Trace(daemon.api, {"id": result.stdout.strip().rsplit("/", 1)[1]})
    assert recording.decodes_in(trace.refresh())


def test_push_says_when_it_cannot_check_a_binary(daemon, recording, tmp_path):
    recording.perf.build_ids.clear()
    write(tmp_path, {"perf.data": recording.perf.file(), **recording.perf.binaries})
    assert "[unchecked-module]" in succeed("validate", tmp_path).stderr
    assert recording.decodes_in(push(daemon, tmp_path))


@pytest.mark.parametrize("is_missing", [True, False])
def test_push_sends_only_what_the_server_lacks(scripted, recording, tmp_path, is_missing):
    write(tmp_path, {"perf.data": recording.perf.file(), **recording.perf.binaries})
    asked = {"buildId": recording.program.build_id, "role": "executable",
             "sha256": kit.folder.digest(recording.program.data)}
    scripted.replies += [(200, {"files": [asked] * is_missing}), (201, {"id": "ab"}),
                         (200, {"files": []})]
    succeed("push", tmp_path, "--server", scripted.url, env=at_home(tmp_path))
    sent = subprocess.run(["zstd", "-dc"], input=scripted.requests[1].body, check=True,
                          stdout=subprocess.PIPE).stdout
    assert recording.perf.file() in sent
    assert (recording.program.data in sent) == is_missing


def test_push_takes_a_kcore_folder(daemon, patched, tmp_path):
    thread, files = patched
    folder = write(tmp_path / "perf.data", files)
    assert push(daemon, folder, env=at_home(tmp_path)).addresses() == thread.addresses


def test_validation_counts_the_kernel_modules_that_it_lacks(api, bundle):
    bundle.description["processes"][0]["modules"] += [
        {"systemPath": f"/lib/modules/{n}.ko", "loadAddress": hex(n << 40)} for n in (1, 2, 3)]
    warning, = api.post("/v1/validate", bundle).json()["warnings"]
    assert "3 kernel modules" in warning["detail"]


def test_mistakes_on_the_command_line(recording, tmp_path, closed_url):
    write(tmp_path, {"perf.data": recording.perf.file(), "cut": recording.perf.file()[:400]})
    assert "--symfs" in fail(1, "validate", tmp_path / "perf.data", "--symfs", tmp_path / "no")
    assert "perf record" in fail(1, "push", tmp_path / "cut", "--server", closed_url)
