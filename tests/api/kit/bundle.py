"""Bundles in memory, and the archives that carry them."""

import io
import json
import subprocess
import tarfile
import zipfile

from .stream import Clock

CPU_INFO = {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4}
COMPRESSORS = {"gz": "gzip", "xz": "xz", "zst": "zstd"}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def _filter(command, data):
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def tar(files, compression=None):
    """A tar of {path: bytes}, plain or compressed as "gz", "xz" or "zst"."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    if compression:
        return _filter([COMPRESSORS[compression], "-c"], out.getvalue())
    return out.getvalue()


def zip_archive(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return out.getvalue()


def _unpack(data):
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return {entry.filename: archive.read(entry) for entry in archive.infolist()
                    if not entry.is_dir()}
    if data.startswith(ZSTD_MAGIC):
        data = _filter(["zstd", "-dc"], data)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive
                if entry.isfile()}


class Bundle:
    """A description and the files it names, as {path: bytes}. Tests change both freely."""

    def __init__(self, description, files):
        self.description = description
        self.files = files

    @classmethod
    def unpack(cls, archive):
        files = _unpack(archive)
        return cls(json.loads(files.pop("trace.json")), files)

    @classmethod
    def read(cls, folder):
        files = {str(path.relative_to(folder)): path.read_bytes()
                 for path in folder.rglob("*") if path.is_file()}
        return cls(json.loads(files.pop("trace.json")), files)

    def text(self):
        return json.dumps(self.description, indent=2).encode()

    def entries(self, prefix="", name="trace.json"):
        """Every file, the description included, as {path: bytes}."""
        return {prefix + path: data for path, data in {name: self.text(), **self.files}.items()}

    def tar(self, compression=None):
        return tar(self.entries(), compression)

    def write(self, folder):
        """Returns the description's path."""
        for path, data in self.entries().items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        return folder / "trace.json"

    def add_thread(self, thread):
        """Lists a thread, with its process if that is new, and returns its entry."""
        processes = self.description.setdefault("processes", [])
        process = next((known for known in processes if known["pid"] == thread.pid), None)
        if process is None:
            machine = "x86_64" if thread.bits == 64 else "i386"
            process = {"pid": thread.pid, "triple": f"{machine}-unknown-linux-gnu", "threads": [],
                       "modules": [self._add_module(program) for program in thread.programs]}
            processes.append(process)
        process["threads"].append({"tid": thread.tid})
        return process["threads"][-1]

    def _add_module(self, program):
        path = f"modules/{program.name}"
        assert self.files.setdefault(path, program.data) == program.data, "two files of one name"
        module = {"systemPath": f"/opt/app/{program.name}", "file": path,
                  "loadAddress": hex(program.load_address)}
        if program.build_id:
            module["uuid"] = program.build_id.upper()
        return module

    def add_cpu(self, cpu, packets, switches=b""):
        entry = {"id": cpu, "iptTrace": f"cpus/{cpu}.intelpt_trace",
                 "contextSwitchTrace": f"cpus/{cpu}.perf_context_switch_trace"}
        self.description.setdefault("cpus", []).append(entry)
        self.description["tscPerfZeroConversion"] = Clock.conversion()
        self.files[entry["iptTrace"]] = packets
        self.files[entry["contextSwitchTrace"]] = switches


def empty_bundle():
    return Bundle({"type": "intel-pt", "cpuInfo": dict(CPU_INFO)}, {})


def per_thread_bundle(*threads):
    """A thread's packets go to threads/TID.intelpt_trace, and its programs to modules/NAME."""
    bundle = empty_bundle()
    for thread in threads:
        path = f"threads/{thread.tid}.intelpt_trace"
        bundle.add_thread(thread)["iptTrace"] = path
        bundle.files[path] = thread.stream.data()
        if thread.stream.timed:
            bundle.description["tscPerfZeroConversion"] = Clock.conversion()
    return bundle


def kernel_bundle(*threads):
    """Each thread stands for the CPU whose id is its tid."""
    bundle = empty_bundle()
    image = threads[0].programs[0]
    bundle.description["kernel"] = {"file": "modules/vmlinux"}
    if image.bias:
        bundle.description["kernel"]["loadAddress"] = hex(image.load_address)
    bundle.files["modules/vmlinux"] = image.data
    for thread in threads:
        bundle.add_cpu(thread.tid, thread.stream.data())
    return bundle
