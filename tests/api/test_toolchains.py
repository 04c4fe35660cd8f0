"""However a toolchain packs debug information, a trace reads as that of a plain build."""

import functools
import json
import re
import shutil
import subprocess

import pytest

import kit
from kit import perf
from kit.client import expect
from kit.emulated import Run
from test_commands import push

SOURCES = {"shop.h": """extern volatile int sink;
namespace shop {
struct Cart {
    int count, spare[4];
    __attribute__((always_inline)) void note(int n) { sink = n; }
    __attribute__((noinline)) int size() { note(1); return count; }
};
int price(Cart &cart);
}
""", "price.cpp": """#include "shop.h"
namespace {
inline __attribute__((always_inline)) int rate(shop::Cart &cart)
{
    if (cart.size() > LIMIT) {
        cart.note(9);
        return 9;
    }
    return 10;
}
}
int shop::price(Cart &cart)
{
    int sum = 0;
    for (int i = 0; i < cart.count; i++)
        sum += rate(cart);
    return sum;
}
""", "main.cpp": """#include "shop.h"
volatile int sink;
static inline __attribute__((always_inline)) void check(shop::Cart &cart)
{
    cart.note(2);
    if (shop::price(cart) != 20)
        __builtin_trap();
}
extern "C" __attribute__((force_align_arg_pointer)) void _start()
{
    shop::Cart cart = {2 + sink};
    check(cart);
    asm("syscall" : : "a"(60), "D"(0));
}
"""}

DWZ = "cp shop twin; dwz {} -m common -M ../out/common shop twin; rm twin"
DETACH = "objcopy --only-keep-debug shop d; "
# The compiler, its further options, and what is then done to the program.
BUILDS = {
    "zstd": ("gcc", "", "objcopy --compress-debug-sections=zstd shop"),
    "dwo": ("gcc", "-gsplit-dwarf -fdebug-types-section", ""),
    "dwo-4": ("gcc", "-gsplit-dwarf -gdwarf-4", ""),
    "dwo-zstd": ("clang", "-gsplit-dwarf", "for f in shop *.dwo; do "
                 "objcopy --compress-debug-sections=zstd $f; done"),
    "dwo-single-4": ("clang", "-gsplit-dwarf=single -gdwarf-4", ""),
    "dwp-4": ("gcc", "-gsplit-dwarf -gdwarf-4", "dwp -e shop; rm *.dwo"),
    "dwp": ("clang", "-gsplit-dwarf", "llvm-dwp -e shop -o shop.dwp; rm *.dwo"),
    "dwz": ("gcc", "", DWZ.format("")),
    "dwz-5": ("gcc", "", DWZ.format("--dwarf-5")),
    "dwz-detached": ("gcc", "-gdwarf-4",
                     DWZ.format("") + f"; {DETACH} objcopy -S --add-gnu-debuglink=d shop"),
    "debugdata": ("gcc", "", DETACH + "xz d; objcopy -S --add-section .gnu_debugdata=d.xz shop"),
}


def build(folder, compiler, options="", then="", limit="1"):
    for tool in compiler, *re.findall(r"llvm-dwp|dwz", then):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    (folder / "out").mkdir(parents=True)
    for name, text in SOURCES.items():
        (folder / name).write_text(text.replace("LIMIT", limit))
    subprocess.run(["sh", "-ec", f"{compiler} -O2 -g -fno-exceptions {options} -c {folder}/*.cpp; "
                    f"{compiler} -static -nostdlib -Wl,--build-id *.o -o shop; {then}"],
                   cwd=folder / "out", check=True)
    return folder / "out/shop"


def record(program):
    return Run(program, backend="translator", cwd=program.parents[1])


def reading(trace, folder):
    """The frames at each line that ran, and each function's and line's count."""
    places = {(row["function"], row["file"], row["line"]): row["index"] for row in trace.read()[0]}
    rows = [{key: frame[key] for key in ("function", "file", "line", "inlined")}
            for index in places.values()
            for frame in trace.json("/threads/main/stack", at=index)["frames"]]
    coverage = trace.get("/coverage").text
    return json.loads(json.dumps([rows, coverage]).replace(str(folder), ""))


@pytest.fixture(scope="module")
def plain(shared_daemon, tmp_path_factory):
    @functools.cache
    def read(compiler):
        folder = tmp_path_factory.mktemp("plain")
        rows, coverage = reading(record(build(folder, compiler)).upload(shared_daemon.api), folder)
        assert "(anonymous namespace)::rate" in str(rows) and "shop::Cart::note" in str(rows)
        assert "shop::Cart::size" in str(coverage)
        return [rows, coverage]
    return read


@pytest.mark.parametrize("name", BUILDS)
def test_a_build_reads_as_a_plain_one(api, start_daemon, plain, tmp_path, name):
    folder = tmp_path / "bad"
    good = record(build(tmp_path / "good", *BUILDS[name], limit="2")).upload(api)
    run = record(build(folder, *BUILDS[name]))
    shutil.rmtree(folder)
    trace = run.upload(api)
    for each in trace, start_daemon().api.upload(trace.download()):
        assert each["warnings"] == [] and reading(each, folder) == plain(BUILDS[name][0])
    assert all(module["systemPath"] for module in trace.json("/modules")["modules"])
    assert "cart.size() > 1" in trace.get("/source", file=f"{folder}/price.cpp").text
    suspect = trace.json("/explanation", against=good.id)["suspects"][0]
    assert suspect["file"].endswith("price.cpp") and suspect["line"] in (5, 6)


def test_gnu_debugdata_with_only_symbols_names_the_functions(api, plain, tmp_path):
    program = build(tmp_path, "gcc", "", DETACH + "objcopy -g d; xz d; "
                    "objcopy -S --add-section .gnu_debugdata=d.xz shop")
    rows, _ = reading(record(program).upload(api), tmp_path)
    assert {"_start", "shop::price", "shop::Cart::size"} <= {row["function"] for row in rows}


@pytest.mark.parametrize("name, pattern", [("dwo", "*.dwo"), ("dwp-4", "*.dwp"), ("dwz", "common")])
def test_a_file_that_is_missing_comes_from_the_store(start_daemon, plain, tmp_path, name, pattern):
    program = build(tmp_path, *BUILDS[name])
    files = {path: path.read_bytes() for path in program.parent.glob(pattern)}
    for path in files:
        path.unlink()
    run = record(program)
    # They now lie just where the program says, and the server must not look there.
    for path, data in files.items():
        path.write_bytes(data)
    api = start_daemon().api
    earlier = run.upload(api)
    assert "POST /v1/modules" in earlier.warnings()["missing-debug-file"]
    for data in files.values():
        expect(api.post("/v1/modules", data), 201)
    later = run.upload(api)
    for trace in earlier.refresh(), later, start_daemon().api.upload(later.download()):
        assert trace["warnings"] == [] and reading(trace, tmp_path) == plain("gcc")


def test_push_leaves_out_what_the_server_has(daemon, plain, tmp_path):
    run = record(build(tmp_path, *BUILDS["dwo-4"]))
    for _ in range(2):
        assert reading(push(daemon, run.folder), tmp_path) == plain("gcc")


@pytest.mark.parametrize("way", ["push", "archive"])
def test_a_perf_data_gets_its_split_dwarf(daemon, tmp_path, way):
    source = """static inline __attribute__((always_inline)) void inner(void) { asm("nop"); }
                void _start(void) { inner(); asm("mov $60, %eax; syscall"); }"""
    program = kit.assemble(source, language="c",
                           flags=("-O1", "-gsplit-dwarf", "-dumpdir", f"{tmp_path}/"))
    data = perf.of_thread(kit.record(program, 2))
    (tmp_path / "perf.data").write_bytes(data.file())
    (tmp_path / "program").write_bytes(program.data)
    trace = push(daemon, tmp_path / "perf.data") if way == "push" else daemon.api.upload(
        kit.tar({path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}))
    assert "inner" in str(trace.json("/threads/main/stack", at=0))
    assert trace["warnings"] == []
