"""GET /v1/traces?function=, which the catalog answers."""

import random
import subprocess

import kit
from kit.emulated import Run, build
from kit.ftrace import Tracefs

FUNCTIONS = 1700  # more than two pages of the catalog's bitmaps


def found(api, function, **query):
    return [trace["id"] for trace in api.json("/v1/traces", function=function, **query)["traces"]]


def test_an_inlined_function_counts_only_where_it_ran(start_daemon):
    daemon = start_daemon()
    api, program = daemon.api, build("doomed")
    passing, failing = Run(program).upload(api), Run(program, "x").upload(api)
    assert found(api, "main") == [failing.id, passing.id]
    assert found(api, "give_up") == found(api, "abort") == [failing.id]
    assert found(api, "give") == []
    assert found(api, "main", q=passing.id) == [passing.id]
    assert found(api, "abort", state="ready", module="doomed", q="doom") == [failing.id]
    assert found(api, "abort", state="failed") == []
    cursor = api.json("/v1/traces", function="main", limit=1)["nextCursor"]
    assert found(api, "main", cursor=cursor) == [passing.id]
    listed = kit.run_command("list", "--function", "abort", "-s", daemon.url).stdout
    assert failing.id in listed and passing.id not in listed


def test_a_kernel_trace_is_found_by_what_its_tracers_saw(start_daemon):
    names = ["called", "entered", "left", "idle"]
    fs = Tracefs(symbols={0x1000 * (i + 1): name for i, name in enumerate([*names, "end"])})
    call = fs.define("function", ["unsigned long ip", "unsigned long parent_ip"], system="ftrace")
    enter, leave = (fs.define(name, ["unsigned long func", "int depth"], system="ftrace")
                    for name in ("funcgraph_entry", "funcgraph_exit"))
    fs.buffer(0).add(100, call(7, ip=0x1004, parent_ip=0))
    fs.buffer(0).add(150, call(7, ip=0x10, parent_ip=0))
    fs.buffer(0, "graph").add(100, leave(7, func=0x3000, depth=0))
    fs.buffer(0, "graph").add(200, enter(7, func=0x2000, depth=0))
    api = start_daemon().api
    trace = api.upload(fs.tar())
    assert [found(api, name) for name in names] == [[trace.id]] * 3 + [[]]


def test_sets_stay_exact_as_traces_come_and_go(start_daemon, tmp_path):
    names = [f"f{i}" for i in range(FUNCTIONS)]
    source = "".join(f'void {name}(void); asm(".type {name}, @function; {name}: ret;'
                     f' .size {name}, 1");' for name in names)
    source += f"""void (*all[])(void) = {{{", ".join(names)}}};
        int main(int argc, char **argv) {{
            for (int i = 0; argv[1][i]; i++) if (argv[1][i] == '1') all[i](); }}"""
    subprocess.run(["gcc", "-xc", "-", "-o", tmp_path / "many"], input=source.encode(), check=True)
    api, rng, ran = start_daemon().api, random.Random(1), {}

    def add(share):
        choice = "".join("01"[rng.random() < share] for _ in names)
        ran[Run(tmp_path / "many", choice).upload(api).id] = choice

    def check():
        for i in rng.sample(range(FUNCTIONS), 60):
            assert found(api, names[i]) == [key for key in reversed(ran) if ran[key][i] == "1"]

    add(0.3)
    add(0.95)
    check()
    assert api.delete(f"/v1/traces/{ran.popitem()[0]}").status_code == 204
    check()
    add(0.6)
    check()
