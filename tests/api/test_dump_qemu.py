"""Crashes a real kernel under QEMU, and reads its dump. Slow, so it runs only when asked for.

TRACEDEPOT_TEST_KERNEL names a folder with boot/vmlinuz-* and lib/modules: "/", or a Debian kernel
package unpacked with `dpkg -x`. It needs qemu-system-x86, busybox-static, cpio and makedumpfile.
"""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kit import wait_until

KERNEL = os.environ.get("TRACEDEPOT_TEST_KERNEL")
pytestmark = pytest.mark.skipif(not KERNEL, reason="TRACEDEPOT_TEST_KERNEL names no kernel")

MARKS = 2000
# The module tells QEMU where VMCOREINFO is.
INIT = f"""#!/busybox sh
/busybox mkdir /bin /proc /tracing
/busybox --install -s /bin
mount -t proc proc /proc
mount -t tracefs tracefs /tracing
insmod /qemu_fw_cfg.ko
echo 16 >/tracing/buffer_size_kb
for n in $(seq {MARKS}); do echo "mark $n"; done >/tracing/trace_marker
if [ -e /goroutines ]; then
    mknod /dev/null c 1 3
    /goroutines /ready &
    until [ -s /ready ]; do usleep 100000; done
fi
echo c >/proc/sysrq-trigger
"""


def make_initramfs(folder, module):
    root = folder / "root"
    root.mkdir()
    shutil.copy(shutil.which("busybox"), root)
    (root / "qemu_fw_cfg.ko").write_bytes(
        lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes())
    if shutil.which("go"):
        subprocess.run(["go", "build", "-o", root, "goroutines.go"], check=True,
                       cwd=Path(__file__).parent / "programs",
                       env={**os.environ, "CGO_ENABLED": "0"})
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run(["cpio", "--quiet", "-o", "-Hnewc", "-O", folder / "initramfs"], cwd=root,
                   input="\n".join(os.listdir(root)), text=True, check=True)


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """The kernel's release, and a folder with its dump in each form."""
    folder = tmp_path_factory.mktemp("guest")
    image = max(Path(KERNEL).resolve().glob("boot/vmlinuz-*"))
    release = image.name.removeprefix("vmlinuz-")
    make_initramfs(folder, next(
        module for modules in ("lib", "usr/lib")
        for module in Path(KERNEL, modules, "modules", release).rglob("qemu_fw_cfg.ko*")))
    console = folder / "console"
    console.touch()
    with subprocess.Popen(
            ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "256", "-kernel", image,
             "-initrd", "initramfs", "-append", "console=ttyS0 quiet", "-device", "vmcoreinfo",
             "-serial", "file:console", "-monitor", "stdio"],
            cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as qemu:
        try:
            wait_until(lambda: b"end Kernel panic" in console.read_bytes(), "the panic", 300)
            qemu.communicate(b"dump-guest-memory elf\ndump-guest-memory -z flattened\nquit\n", 300)
        finally:
            qemu.kill()
    with open(folder / "flattened", "rb") as flattened:
        subprocess.run(["makedumpfile", "-R", folder / "compressed"], stdin=flattened, check=True)
    return release, folder


@pytest.mark.parametrize("form", ["elf", "compressed", "flattened"])
def test_the_last_marks_before_a_real_panic(api, crashed, form):
    release, folder = crashed
    with open(folder / form, "rb") as dump:
        trace = api.upload(dump)
    assert not trace.warnings().get("incomplete-dump")
    kernel = trace.json("/kernel")
    assert (kernel["release"], kernel["crashingCpu"]) == (release, 0)
    assert "sysrq triggered crash" in kernel["panic"]
    overruns = kernel["instances"][0]["overruns"]
    events = trace.json("/events", count=MARKS)["events"]
    marks = [event["fields"]["buf"].strip() for event in events]
    assert overruns and marks == [f"mark {n}" for n in range(overruns + 1, MARKS + 1)]


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_the_goroutines_of_a_real_panic(api, crashed):
    with open(crashed[1] / "compressed", "rb") as dump:
        rows = api.upload(dump).json("/layers/goroutines")["threads"]
    ours = {tuple(frame["function"] for frame in row["frames"]
                  if re.fullmatch(r"main\.\w+", frame["function"]))[:6]: row for row in rows}
    parked = ours[("main.receive", *["main.nested"] * 4)]
    assert (parked["waitReason"], parked["on"], parked["missing"]) == ("chan receive", None, {})
    assert "1024 frames" in ours[("main.receive", *["main.nested"] * 5)]["missing"]["frames"]
    reader = ours["main.reader",]
    assert (reader["state"], reader["on"]["layer"]) == ("syscall", "tasks")
    # Its thread may be anywhere, even in the handler of the signal that preempts it.
    spinner, = [row for row in rows if row["name"] == "main.spinner"]
    assert spinner["missing"] or ours["main.spinner",] is spinner
    assert sum(row["createdBy"]["function"] == "main.main" for row in rows if row["id"] > 1) == 4
