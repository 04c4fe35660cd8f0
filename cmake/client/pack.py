"""Usage: pack.py ARCHIVE PROGRAM TWIN FILE...

Packs the client. Its TWIN names the libraries that PROGRAM loads late (see ../defer.cmake). Each
FILE goes beside those, in the place of a library with its name.
"""

import gzip
import io
import re
import subprocess
import sys
import tarfile
from pathlib import Path

TOP = "tracedepot-client"
RECIPES = Path(__file__).resolve().parents[2] / "deploy/ci"
# The static libraries that are linked into the program or a FILE.
LINKED_IN = ("libarchive.a", "libiberty.a", "libsnappy.a", "libstdc++.a")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def gather(twin: Path, own: dict[str, Path]) -> dict[str, Path]:
    """The system's libraries that those need, directly or not, except glibc's."""
    system = dict(re.findall(r"^\s*(\S+) => (/.*) \(", output("ldd", twin), re.M))
    glibc = {Path(line).name for line in output("dpkg-query", "--listfiles", "libc6").splitlines()}
    found: dict[str, Path] = {}
    waiting = [twin, *own.values()]
    while waiting:
        for name in re.findall(r"^ +NEEDED +(\S+)", output("objdump", "-p", waiting.pop()), re.M):
            if name not in glibc and name not in own and name not in found:
                found[name] = Path(system[name]).resolve()
                waiting.append(found[name])
    return found


def oldest_glibc(files: list[Path]) -> str:
    minors = re.findall(r"^ +0x\S+ 0x\S+ \d+ GLIBC_2\.(\d+)", output("objdump", "-p", *files), re.M)
    return f"2.{max(map(int, minors))}"


def packages_of(names: list[str]) -> list[str]:
    owners = output("dpkg-query", "--search", *(f"*/x86_64-linux-gnu*/{name}" for name in names))
    return sorted(set(re.findall(r"^(\S+): /(?:usr/)?lib/", owners, re.M)))


def licences(packages: list[str]) -> dict[str, bytes]:
    names = [package.split(":")[0] for package in packages]
    texts = {name: Path("/usr/share/doc", name, "copyright").read_bytes() for name in names}
    cited = b"".join(texts.values())
    return texts | {f"common-licenses/{path.name}": path.read_bytes()
                    for path in Path("/usr/share/common-licenses").iterdir()
                    if f"common-licenses/{path.name}".encode() in cited}


def write(archive: Path, members: dict[str, bytes], mtime: int) -> None:
    # A server may be handing out the old one.
    partial = archive.with_suffix(".partial")
    with gzip.GzipFile(partial, "wb", compresslevel=6, mtime=0) as packed, \
            tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in sorted(members.items()):
            entry = tarfile.TarInfo(f"{TOP}/{name}")
            entry.size, entry.mtime = len(data), mtime
            entry.mode = 0o755 if data.startswith((b"\x7fELF", b"#!")) else 0o644
            tar.addfile(entry, io.BytesIO(data))
        link = tarfile.TarInfo(f"{TOP}/bin/tracedepot-ci")
        link.type, link.mtime = tarfile.SYMTYPE, mtime
        link.linkname = "../share/tracedepot/ci/tracedepot-ci"
        tar.addfile(link)
    partial.replace(archive)


def main(archive: Path, program: Path, twin: Path, *files: Path) -> None:
    own = {file.name: file for file in files}
    libraries = gather(twin, own)
    packages = packages_of([*(path.name for path in libraries.values()), *LINKED_IN])
    binaries = {f"lib/tracedepot/{name}": path for name, path in (libraries | own).items()}
    binaries["bin/tracedepot"] = program
    readme = Path(__file__).with_name("README.in").read_text().format(
        version=output(program, "--version").strip(),
        glibc=oldest_glibc(list(binaries.values())),
        packages=output("dpkg-query", "--show", "--showformat",
                        "${Package;-24}${source:Package}=${source:Version}\n", *packages).strip())
    members = {name: path.read_bytes() for name, path in binaries.items()}
    members |= {f"share/tracedepot/ci/{path.relative_to(RECIPES)}": path.read_bytes()
                for path in RECIPES.rglob("*") if path.is_file() and path.suffix != ".pyc"}
    members |= {f"licenses/{name}": text for name, text in licences(packages).items()}
    write(archive, members | {"README": readme.encode()}, int(program.stat().st_mtime))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
