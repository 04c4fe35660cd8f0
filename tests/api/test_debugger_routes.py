"""The routes behind `tracedepot gdb`, against runs whose every address is known."""

import hashlib
import random

import pytest

import kit
from test_attachments import OUTPUT


@pytest.mark.parametrize("seed", range(3))
def test_continuing_meets_each_run_of_a_breakpoint_either_way(api, seed):
    thread = kit.record(kit.demo(), 1500, psb_period=128)
    trace = api.upload(kit.per_thread_bundle(thread))
    addresses = trace.addresses(thread.tid)
    rare = sorted(each for each in set(addresses[1:-1]) if addresses.count(each) < 25)
    chosen = random.Random(seed).sample(rare, 2)
    expected = [index for index, each in enumerate(addresses[1:-1], 1) if each in chosen]
    for direction, halt, last, order in (("forward", {"moment": "main:0"}, "end", 1),
                                         ("backward", {"moment": "main:-1"}, "start", -1)):
        found = []
        while halt.get("reason") != last:
            halt = trace.json("/debugger/resume", moment=halt["moment"], direction=direction,
                              breakpoints=",".join(map(hex, chosen)))
            found += [halt["index"]] if 0 < halt["index"] < len(addresses) - 1 else []
        assert found == expected[::order]


def test_a_mock_stack_holds_the_address_and_nothing_that_could_be_real(trace):
    address = trace.addresses()[100]
    stack = trace.json("/threads/main/mock-stack", at=100)
    assert int(stack["registers"].pop("rip"), 16) == address
    assert all(each.startswith("0xfa4e") for each in (
        *stack["registers"].values(), *(word["address"] for word in stack["words"])))


def test_only_a_programs_files_are_handed_out(api, bundle):
    bundle.files["output"] = OUTPUT
    bundle.description.setdefault("tracedepot", {})["output"] = "output"
    trace = api.upload(bundle)
    digest = trace.json("/debugger/program")["modules"][0]["sha256"]
    assert hashlib.sha256(trace.get(f"/debugger/files/{digest}").content).hexdigest() == digest
    kit.problem(trace.get(f"/debugger/files/{hashlib.sha256(OUTPUT).hexdigest()}"), 404)


@pytest.mark.parametrize("query, complaint", [
    ({"moment": "main:x"}, "no index"), ({"moment": "main:99999999"}, "has no instruction"),
    ({"moment": ","}, "decimal tid"), ({"breakpoints": "12"}, "hexadecimal"),
    ({"breakpoints": "0x1," * 4096 + "0x1"}, "4096"), ({"until": 0}, "has passed"),
    ({"by": "over", "range": "0x1"}, "2 addresses"), ({"thread": 987654}, "did not run")])
def test_a_wrong_argument_is_named(trace, query, complaint):
    assert complaint in kit.problem(trace.get("/debugger/resume", **query), 400)["detail"]
