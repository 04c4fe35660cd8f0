"""Usage: defer.py PROGRAM OUTPUT LIBRARY...

Writes C with a stub for each function that PROGRAM takes from one of the libraries, which are named
as after -l.
"""

import re
import subprocess
import sys
from pathlib import Path


def find(pattern: str, *command: str) -> list[tuple[str, ...]]:
    return re.findall(pattern, subprocess.check_output(command, text=True), re.M)


def main(program: str, output: str, *libraries: str) -> None:
    used = set(find(r" U (\w+)@*(\S*)$", "nm", "--dynamic", "--undefined-only", program))
    lines = ['#include "service/libraries.h"']
    for soname, stem, path in find(r"^\s*(lib(\S+?)\.so\S*) => (/.*) \(", "ldd", program):
        if stem in libraries:
            offered = find(r" [TWi] (\w+)@*(\S*)$", "nm", "--dynamic", "--defined-only", path)
            lines += [f'TD_DEFER("{soname}", "{name}", "{version}");'
                      for name, version in sorted(used.intersection(offered))]
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
