"""An instance that outlived a reboot holds the addresses of the boot before."""

import pytest

from kit.ftrace import Tracefs

TEXT, OLD_TEXT = 0xffffffff81000000, 0xffffffff81200000
DOG, OLD_DOG, OLD_CAT = 0xffffffffc0001000, 0xffffffffc0500000, 0xffffffffc0001000
# Each old address has another name now.
KALLSYMS = f"""{TEXT:x} T _text
{TEXT + 0x100:x} T schedule
{TEXT + 0x200:x} T other
{OLD_TEXT:x} T wrong
{DOG - 0x1000:x} d bone\t[dog]
{DOG + 0x10:x} t bark\t[dog]
{DOG + 0x90:x} t sit\t[dog]
"""
ADDRESSES = f"{OLD_TEXT:x}\t[kernel]\n{OLD_CAT:x}\t[cat]\n{OLD_DOG:x}\t[dog]\n"


def upload(api, info):
    fs = Tracefs(comms={7: "init"}, strings={TEXT + 0x300: "hello"})
    call = fs.define("function", ["unsigned long ip", "unsigned long parent_ip"], system="ftrace")
    puts = fs.define("bputs", ["unsigned long ip", "const char * str"], system="ftrace")
    for instance in "", "boot":
        for n, address in enumerate([OLD_TEXT + 0x104, OLD_DOG + 0x14, OLD_CAT + 0x14]):
            fs.buffer(0, instance).add(n, call(7, ip=address, parent_ip=0))
    fs.buffer(0, "boot").add(9000, puts(7, ip=OLD_TEXT + 0x208, str=OLD_TEXT + 0x300))
    fs.extra = {"kallsyms": KALLSYMS, "instances/boot/last_boot_info": info,
                "panic": "Kernel panic"}
    return api.upload(fs.tar())


def texts(trace, **query):
    return [event["text"] for event in trace.json("/events", **query)["events"]]


@pytest.mark.parametrize("info, in_dog", [
    (ADDRESSES, "bark"),
    (f"text delta:\t{TEXT - OLD_TEXT}\ndata delta:\t{TEXT - OLD_TEXT}\n", hex(OLD_DOG + 0x14))])
def test_addresses_get_the_names_that_they_had(api, info, in_dog):
    trace = upload(api, info)
    exports = [trace.get("/tracing", metadata=True, symbols=True),
               trace.get("/tracing", format="trace.dat")]
    for each in trace, *(api.upload(export.content) for export in exports):
        assert texts(each, instance="boot") == ["schedule", in_dog, hex(OLD_CAT + 0x14),
                                                "other: hello"]
        assert texts(each)[0] == "wrong"
    assert texts(trace, instance="boot", function="schedule", flags="sym_offset") == [
        "schedule+0x4/0x100"]
    assert "init" not in trace.get("/events", instance="boot", format="text").text
    assert trace.json("/kernel")["panicInstance"] == ""


def test_an_instance_that_was_restarted_is_of_this_boot(api):
    assert texts(upload(api, "# Current\n"), instance="boot")[0] == "wrong"
