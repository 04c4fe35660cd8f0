"""A stripped Go program has the names and lines that its symbols and DWARF would give."""

import json
import subprocess

from kit.bundle import Bundle
from kit.emulated import Run, build_with


def positions(trace, tid):
    rows = trace.read(tid, fields="address,function,file,line")[0]
    return {row["address"]: (row["function"].removesuffix(".abi0"), row["file"], row["line"])
            for row in rows if row["line"]}


def frames(trace, tid, index):
    return [(frame["function"].removesuffix(".abi0"), frame["file"], frame["line"],
             frame["inlined"])
            for frame in trace.json(f"/threads/{tid}/stack", at=index)["frames"]]


def test_the_table_agrees_with_dwarf(start_daemon):
    run = Run(build_with("asleep.go", "go", "build"), backend="translator")
    whole = run.upload(start_daemon().api)
    description = json.loads((run.folder / "trace.json").read_text())
    module, = [each for each in description["processes"][0]["modules"]
               if each["systemPath"].endswith("asleep")]
    program = run.folder / module["file"]
    subprocess.run(["strip", "-o", run.folder / "stripped", program], check=True)
    (run.folder / "stripped").replace(program)
    for each in [module, *description["tracedepot"]["modules"]]:
        each.pop("uuid", None)
    (run.folder / "trace.json").write_text(json.dumps(description))
    stripped = start_daemon().api.upload(Bundle.read(run.folder))
    assert not any(each["hasDebugInfo"] for each in stripped.json("/modules")["modules"]
                   if each["name"] == "asleep")

    tid = description["processes"][0]["pid"]
    expected, found = positions(whole, tid), positions(stripped, tid)
    # The linker's two tables differ at a few instructions.
    differing = [key for key in expected if found.get(key) != expected[key]]
    assert len(differing) < len(expected) // 1000, differing
    total = whole.page(tid, count=1)["total"]
    stacks = [(frames(whole, tid, at), frames(stripped, tid, at))
              for at in range(0, total, total // 40)]
    assert any(inlined for stack, _ in stacks for *_, inlined in stack)
    assert [pair for pair in stacks if pair[0] != pair[1]] == []
