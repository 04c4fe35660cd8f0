"""What the scripts that try tracedepot on other people's projects share."""
import contextlib
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator

BUILD = pathlib.Path(__file__).resolve().parent.parent / "build"


def shell(line: str, folder: pathlib.Path) -> str:
    return subprocess.check_output(line, shell=True, cwd=folder, text=True)


def source(package: str, folder: pathlib.Path) -> pathlib.Path:
    """The upstream tree of a source package. The system's lists of packages stay as they are."""
    tree = folder / package
    if tree.exists():
        return tree
    with tempfile.TemporaryDirectory(dir=folder) as name:
        home = pathlib.Path(name)
        for part in "parts", "lists/partial", "tree":
            (home / part).mkdir(parents=True)
        binaries = pathlib.Path("/etc/apt/sources.list.d/debian.sources").read_text()
        sources = re.sub("(?m)^Types:.*", "Types: deb-src", binaries)
        (home / "parts/debian.sources").write_text(sources)
        apt = shlex.join(["apt-get", "-qq", f"-oDir::Etc::SourceParts={home}/parts",
                          "-oDir::Etc::SourceList=/dev/null",
                          f"-oDir::State::Lists={home}/lists", f"-oDir::Cache={home}"])
        shell(f"{apt} update && {apt} source --download-only {package}", home)
        shell("tar xf *.orig.tar.?z -C tree --strip-components=1", home)
        (home / "tree").rename(tree)
    return tree


@contextlib.contextmanager
def serve(binary: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as data, subprocess.Popen(
            [binary, "serve", "--data", data, "--listen", "127.0.0.1:0"], text=True,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
        try:
            greeting = daemon.stdout.readline()
            if not greeting:
                sys.exit("the daemon did not start")
            yield greeting.split()[-1]
        finally:
            daemon.terminate()
