"""Code that changed while it ran, and code that is in no file."""

import struct

import pytest

import kit
from kit.stream import Stream

# Both versions have the same layout. `outer` is patched while it waits for `inner`.
SOURCE = """
FUNCTION _start
    call genuine
    call outer
    call genuine
    hlt
END _start
FUNCTION genuine
    {genuine}
    ret
END genuine
FUNCTION stand_in
    ret
END stand_in
FUNCTION outer
    call inner
    nop
    {outer}
    nop
    ret
END outer
FUNCTION inner
    nop
    ret
END inner
"""
BEFORE_PATCH = 6  # instructions: up to the nop in `inner`

UNNAMED = """
FUNCTION _start
    nop
    call *%rax
    hlt
one:
    call two
    ret
two:
    nop
    ret
"""


def patch(pid, tsc, address, data, length=None):
    return struct.pack("<5Q", pid, tsc, address, length or len(data), len(data)) + data


def with_patches(bundle, *patches):
    bundle.description["tracedepot"] = {"patches": "changes"}
    bundle.files["changes"] = b"TDPATCH1" + b"".join(patches)
    return bundle


def bytes_at(program, address, size):
    return program.data[address - program.load_address:][:size]


@pytest.fixture(scope="module")
def patched():
    """A thread, the addresses that it ran, and its patches."""
    old = kit.assemble(SOURCE.format(genuine="mov $1, %eax", outer="mov $1, %eax"))
    new = kit.assemble(SOURCE.format(genuine="{disp32} jmp stand_in",
                                     outer="push %rax; inc %eax; pop %rax; nop"))
    thread = kit.Thread(old, stream=Stream(timed=True)).run(BEFORE_PATCH)
    thread.stream.clock.tsc += 100
    tsc = thread.stream.clock.tsc
    thread.code = new.instructions
    places = old.symbols["genuine"], old.symbols["outer"] + 6
    return thread.run(100), [patch(100, tsc, at, bytes_at(new, at, 5)) for at in places]


def upload(api, patched):
    thread, patches = patched
    return api.upload(with_patches(kit.per_thread_bundle(thread), *patches))


def test_instructions_are_those_that_ran(api, patched):
    trace = upload(api, patched)
    rows, _ = trace.read(fields="address,text,function,line")
    assert [int(row["address"], 16) for row in rows] == patched[0].addresses
    assert not trace["errors"] and not trace.warnings()
    ran = [(row["text"].split()[0][:3], row["line"])
           for row in rows if row["function"] == "genuine"]
    assert ran == [("mov", 9), ("ret", 10), ("jmp", 9)]


def test_a_patched_function_stays_one_and_keeps_its_frame(api, patched):
    trace = upload(api, patched)
    calls = [(row["function"], row["calls"]) for row in trace.json("/profile")["functions"]]
    assert {("genuine", 2), ("stand_in", 1), ("outer", 1)} < set(calls) and len(calls) == 5
    stack = trace.json("/threads/main/stack", at=BEFORE_PATCH + 3)
    assert [frame["function"] for frame in stack["frames"]] == ["outer", "_start"]
    assert stack["complete"] and stack["frames"][0]["enteredAt"] == 4


def test_patches_are_downloaded(api, patched):
    saved = upload(api, patched).download()
    assert saved.files[saved.description["tracedepot"]["patches"]][8:] == b"".join(patched[1])
    assert api.upload(saved).addresses() == patched[0].addresses


def test_a_patch_without_bytes_restores_the_module(api):
    thread = kit.record(kit.demo(), 500, timed=True)
    start = thread.addresses[0]
    bundle = with_patches(kit.per_thread_bundle(thread), patch(100, 1, start, b"\xcc" * 20),
                          patch(100, 2, 0, b"", (1 << 64) - 1))
    assert api.upload(bundle).addresses() == thread.addresses


@pytest.mark.parametrize("data, cause", [
    (b"", "must begin with TDPATCH1"),
    (b"TDPATCH1" + patch(100, 1, 4096, b"ab")[:-1], "offset 8 is cut short"),
    (b"TDPATCH1" + patch(100, 1, 4096, b"ab", 3), "neither its length nor 0"),
    (b"TDPATCH1" + patch(100, 1, (1 << 64) - 1, b"ab"), "runs past 2^64"),
    (b"TDPATCH1" + patch(100, 2, 4096, b"a") + patch(100, 1, 4096, b"a"), "offset 49 is out of"),
    (b"TDPATCH1" + patch(7, 1, 4096, b"a"), "process 7, which is not listed"),
    (None, "does not exist in the bundle"),
])
def test_bad_patches_are_refused(api, bundle, data, cause):
    bundle.description["tracedepot"] = {"patches": "changes"}
    if data is not None:
        bundle.files["changes"] = data
    reply = api.post("/v1/traces", bundle)
    assert reply.status_code == 422 and "/tracedepot/patches" in reply.text and cause in reply.text


def test_calls_in_generated_code_without_names_have_frames(api):
    program = kit.assemble(UNNAMED)
    thread = kit.Thread(program, script=["one"]).run(100)
    bundle = kit.per_thread_bundle(thread)
    bundle.files["modules/program"] = kit.assemble(UNNAMED, flags=("-s",)).data
    module = bundle.description["processes"][0]["modules"][0]
    module["systemPath"] = "[generated]"
    del module["uuid"]
    trace = api.upload(bundle)
    depths = [trace.json("/threads/main/stack", at=at)["depth"] for at in range(6)]
    assert depths == [1, 1, 2, 3, 3, 2]
