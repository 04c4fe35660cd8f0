"""Usage: make_tracefs.py OUTPUT. Writes the ftrace recording that kernel.test.js reads."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "api/kit"))
from ftrace import Tracefs  # noqa: E402

fs = Tracefs(comms={7: "init", 8: "<img src=x>"},
             symbols={0x1000: "outer", 0x2000: "inner", 0x3000: "end"})
fs.extra = {"panic": "Kernel panic - not syncing: test", "osrelease": "6.1.0-test",
            "crashing_cpu": "1", "dmesg": "[    0.000000] booted\n[    1.000000] BUG: <b>bad</b>\n"}

# More rows than a browser has pixels for.
tick = fs.define("tick", ["int n"], '"n=%d", REC->n')
for n in range(250_000):
    fs.buffer(n % 2).add(1000 * (n + 1), tick(8 if n == 5 else 7, n=n))
fs.buffer(1).overruns = 42

enter = fs.define("funcgraph_entry", ["unsigned long func", "int depth"], system="ftrace")
leave = fs.define("funcgraph_exit",
                  ["unsigned long func", "int depth", "u64 calltime", "u64 rettime"],
                  system="ftrace")
graph = fs.buffer(0, "graph")
graph.add(100, enter(7, func=0x1000, depth=0))
graph.add(200, enter(7, func=0x2000, depth=1))
graph.add(1700, leave(7, func=0x2000, depth=1, calltime=200, rettime=1700))
# The task goes on on another CPU.
fs.buffer(1, "graph").add(2000, enter(7, func=0x2000, depth=1))
fs.buffer(1, "graph").add(2100, leave(7, func=0x2000, depth=1, calltime=2000, rettime=2100))
fs.buffer(1, "graph").add(2200, leave(7, func=0x1000, depth=0, calltime=100, rettime=2200))
graph.add(2300, enter(8, func=0x1000, depth=0))

# After 12 days, and all at once.
for n, pid in enumerate([7, 8, 7, 7, 8, 7]):
    fs.buffer(0, "late").add(12 * 86400 * 10**9 + 1, tick(pid, n=n))

Path(sys.argv[1]).write_bytes(fs.tar())
