"""Usage: make_layerless.py FOLDER. Writes a dump without tasks, and a bundle without its binary."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "api"))
import kit  # noqa: E402
from kit.vmcore import ToyKernel  # noqa: E402

folder = Path(sys.argv[1])
(folder / "vmcore").write_bytes(ToyKernel(folder).vmcore())
bundle = kit.per_thread_bundle(kit.record(kit.demo(), 100))
del bundle.files[bundle.description["processes"][0]["modules"][0].pop("file")]
(folder / "blind.tar").write_bytes(bundle.tar())
