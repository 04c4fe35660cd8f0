"""Data folders that released versions wrote: see released/make.py."""

import json
import tarfile

from .daemon import ROOT

RELEASES = sorted(path.name.removesuffix(".tar.xz")
                  for path in ROOT.glob("tests/api/released/*.tar.xz"))


def unpack(folder, release="45ccaa7"):
    """Makes FOLDER/data, and returns its tokens and the answers that it gave."""
    with tarfile.open(ROOT / f"tests/api/released/{release}.tar.xz") as archive:
        archive.extractall(folder)
    return json.loads((folder / "answers.json").read_text())
