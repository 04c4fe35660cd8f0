"""Data folders that released versions wrote: see released/make.py."""

import contextlib
import json
import tarfile

from .daemon import ROOT, Daemon

RELEASES = sorted(path.name.removesuffix(".tar.xz")
                  for path in ROOT.glob("tests/api/released/*.tar.xz"))


def unpack(folder, release="45ccaa7"):
    """Makes FOLDER/data, and returns its tokens and the answers that it gave."""
    with tarfile.open(ROOT / f"tests/api/released/{release}.tar.xz") as archive:
        archive.extractall(folder)
    return json.loads((folder / "answers.json").read_text())


@contextlib.contextmanager
def serving(folder, answers, rebuilds=True):
    """A daemon on what `unpack` made. Without `rebuilds`, every try at indexing fails."""
    with contextlib.closing(Daemon(folder)) as daemon:
        daemon.flags = [] if rebuilds else ["--index-timeout", "1ms"]
        daemon.start()
        daemon.api.session.headers["Authorization"] = f"Bearer td_{answers['tokens']['active']}"
        yield daemon
