"""Usage: yaml-to-json.py INPUT OUTPUT"""

import json
import sys
from pathlib import Path

import yaml

source, target = map(Path, sys.argv[1:])
target.write_text(json.dumps(yaml.safe_load(source.read_bytes()), separators=(",", ":")) + "\n")
