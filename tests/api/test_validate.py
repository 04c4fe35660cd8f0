"""Faults are refused, each with a pointer; what is only suspect gets a warning."""

import pytest

import kit

PACKETS = "threads/100.intelpt_trace"
THREAD = "/processes/0/threads/0"
MODULE = "/processes/0/modules/0"
CLOCK = "/tscPerfZeroConversion"
ABSENT = object()


def per_thread():
    return kit.small_bundle(100)


def per_cpu():
    machine, thread = kit.Machine(), kit.Thread(kit.demo())
    for cpu in 0, 1:
        machine.run(thread, cpu, 50)
    return machine.bundle(thread)


def kernel():
    return kit.kernel_bundle(kit.record(kit.kernel(), 100, tid=0))


def change(bundle, pointer, value):
    """Sets, appends or removes the member of the description that a JSON pointer names."""
    *path, last = (int(step) if step.isdigit() else step for step in pointer.split("/")[1:])
    parent = bundle.description
    for step in path:
        parent = parent[step]
    if value is ABSENT:
        del parent[last]
    elif last == len(parent):
        parent.append(value)
    else:
        parent[last] = value
    return bundle


def faults(reply):
    return {fault["pointer"]: fault["detail"] for fault in kit.problem(reply, 422)["errors"]}


def refusal(api, bundle):
    """The faults, which a description alone, its archive and an upload must agree on."""
    found = faults(api.post("/v1/validate", bundle.text()))
    assert faults(api.post("/v1/validate", bundle)) == found
    assert faults(api.post("/v1/traces", bundle)) == found
    return found


@pytest.mark.parametrize("make, mode", [
    (per_thread, "per-thread"), (per_cpu, "per-cpu"), (kernel, "kernel")])
def test_a_valid_bundle_has_its_mode_named(api, make, mode):
    for body in make().text(), make().tar("gz"):
        verdict = api.post("/v1/validate", body).json()
        assert (verdict["valid"], verdict["mode"], verdict["warnings"]) == (True, mode, [])


@pytest.mark.parametrize("make, pointer, value, wording", [
    (kernel, "/processes", [{"pid": 1, "threads": [], "modules": []}],
     '"processes" must be empty when "kernel" is provided'),
    (kernel, "/cpus", ABSENT, '"cpus" is required when "kernel" is provided'),
    (per_thread, "/processes", ABSENT, '"processes" is required when "kernel" is not provided'),
    (per_cpu, CLOCK, ABSENT, '"tscPerfZeroConversion" is required when "cpus" is provided'),
], ids=["kernel-with-processes", "kernel-without-cpus", "no-processes", "no-conversion"])
def test_the_rules_of_lldb_keep_its_wording(api, make, pointer, value, wording):
    assert wording in refusal(api, change(make(), pointer, value))[pointer]


@pytest.mark.parametrize("make, pointer, value", [
    (per_thread, "/type", "arm-etm"),
    (per_thread, "/type", ABSENT),
    (per_thread, "/cpuInfo", ABSENT),
    (per_thread, "/cpuInfo/family", 65536),
    (per_thread, "/cpuInfo/model", 335),
    (per_thread, "/cpuInfo/stepping", 4.0),
    (per_thread, "/cpuInfo/vendor", 1),
    (per_thread, "/processes/0/pid", ABSENT),
    (per_thread, "/processes/0/pid", "100"),
    (per_thread, "/processes/0/pid", -1),
    (per_thread, "/processes/0/modules", {}),
    (per_thread, f"{THREAD}/tid", 2**64),
    (per_thread, f"{THREAD}/tid", True),
    (per_thread, f"{MODULE}/systemPath", ABSENT),
    (per_thread, f"{MODULE}/uuid", "not hex"),
    *((per_thread, f"{MODULE}/loadAddress", address) for address in (
        ABSENT, "0400000", "7f00dead0000", "", "0x", " 0x400000", "-1", -1, 2**64, hex(2**64))),
    (per_cpu, f"{THREAD}/iptTrace", "cpus/0.intelpt_trace"),
    (per_cpu, "/cpus/1/id", 0),
    (per_cpu, "/cpus/1/id", 2**32),
    (per_cpu, "/cpus/0/iptTrace", ABSENT),
    (per_cpu, "/cpus/0/contextSwitchTrace", ABSENT),
    (per_cpu, f"{CLOCK}/timeMult", 0),
    (per_cpu, f"{CLOCK}/timeMult", 2**32),
    (per_cpu, f"{CLOCK}/timeShift", 64),
    (per_cpu, f"{CLOCK}/timeZero", "012"),
    (kernel, "/kernel/file", ABSENT),
    (kernel, "/kernel/loadAddress", "ffffffff81000000"),
], ids=lambda value: "absent" if value is ABSENT else None)
def test_a_fault_points_at_its_member(api, make, pointer, value):
    assert list(refusal(api, change(make(), pointer, value))) == [pointer]


@pytest.mark.parametrize("place, repeat, pointer", [
    ("/processes/0/threads/1", {"tid": 100}, "/processes/0/threads/1/tid"),
    ("/processes/1", {"pid": 100, "threads": [], "modules": []}, "/processes/1/pid"),
    ("/processes/1", {"pid": 7, "threads": [{"tid": 100}], "modules": []},
     "/processes/1/threads/0/tid"),
])
def test_the_later_of_two_equal_ids_is_the_fault(api, place, repeat, pointer):
    assert list(refusal(api, change(per_thread(), place, repeat))) == [pointer]


@pytest.mark.parametrize("make, pointer, value", [
    (per_thread, f"{THREAD}/iptTrace", ABSENT), (per_thread, "/processes", []),
    (per_cpu, "/cpus", [])], ids=["no-file", "no-process", "no-cpu"])
def test_a_bundle_needs_trace_data(api, make, pointer, value):
    assert refusal(api, change(make(), pointer, value))


@pytest.mark.parametrize("make, pointer, value", [
    (per_thread, f"{THREAD}/iptTrace", "nowhere.pt"),
    (per_cpu, "/cpus/1/iptTrace", "nowhere.pt"),
    (per_thread, f"{MODULE}/uuid", "0123ABCD"),
])
def test_some_faults_show_only_beside_the_files(api, make, pointer, value):
    bundle = change(make(), pointer, value)
    assert api.post("/v1/validate", bundle.text()).json()["valid"]
    for route in "/v1/validate", "/v1/traces":
        found = faults(api.post(route, bundle))
        assert list(found) == [pointer]
        assert value.lower() in found[pointer].lower()


def test_every_fault_is_reported_at_once(api):
    wrong = {"/cpuInfo": ABSENT, "/processes/0/pid": "x", f"{MODULE}/loadAddress": "0777",
             "/cpus/0/iptTrace": "nowhere.pt", "/cpus/1/id": 0, f"{CLOCK}/timeShift": 99}
    bundle = per_cpu()
    for pointer, value in wrong.items():
        change(bundle, pointer, value)
    assert set(faults(api.post("/v1/traces", bundle))) == set(wrong)


def test_a_syntax_error_gives_its_line_and_column(api):
    text = b'{\n  "type": "intel-pt",\n  "cpuInfo": ?\n}\n'
    for route, body in ("/v1/validate", text), ("/v1/traces", kit.tar({"trace.json": text})):
        reply = api.post(route, body)
        kit.problem(reply, 422)
        assert "line 3" in reply.text and "column 14" in reply.text


def test_validating_and_refusing_store_nothing(start_daemon):
    def stored_files():
        return {path for path in daemon.data.rglob("*")
                if path.is_file() and not path.name.endswith(("-wal", "-shm"))}

    daemon = start_daemon()
    before = stored_files()
    assert daemon.api.post("/v1/validate", per_thread()).json()["valid"]
    kit.problem(daemon.api.post("/v1/traces", change(per_thread(), "/cpuInfo", ABSENT)), 422)
    assert daemon.api.json("/v1/traces")["traces"] == []
    kit.wait_until(lambda: stored_files() == before, "the uploads to be removed", seconds=5)


@pytest.mark.parametrize("make, pointer, value, codes", [
    (kernel, "/kernel/load_address", "0xffffffff9b200000", ["unknown-key"]),
    (kernel, "/kernel/note", "0xffffffff9b200000", []),
    (kernel, "/kernel/loadAddress", 18446744071578845000, ["rounded-number"]),
    (kernel, "/kernel/loadAddress", 18446744071578845184, []),
    (per_cpu, CLOCK + "/timeZero", 18446742839141660000, ["rounded-number"]),
    (per_cpu, CLOCK + "/timeZero", "18446742839141660000", []),
    (per_cpu, CLOCK + "/timeZero", 5000, []),
])
def test_a_likely_slip_in_editing_is_a_warning(api, make, pointer, value, codes):
    bundle = make()
    bundle.description.get("kernel", {}).pop("loadAddress", None)
    change(bundle, pointer, value)
    for body in bundle.text(), bundle:
        assert [each["code"] for each in api.post("/v1/validate", body).json()["warnings"]] == codes
    assert set(codes) <= set(api.upload(bundle).warnings())


def test_a_missing_module_is_a_warning_and_the_rest_decodes(api):
    thread = kit.record(kit.demo(), 100)
    bundle = kit.per_thread_bundle(thread, kit.record(kit.demo("lost", mark="never sent"), pid=7))
    del bundle.files["modules/lost"]
    verdict = api.post("/v1/validate", bundle).json()
    assert [warning["code"] for warning in verdict["warnings"]] == ["missing-module"]
    trace = api.upload(bundle)
    assert "lost" in trace.warnings()["missing-module"]
    assert trace.addresses(100) == thread.addresses


@pytest.mark.parametrize("pointer, value", [
    ("/cpuInfo/model", 250), ("/cpuInfo/vendor", "Unknown")])
def test_a_cpu_that_libipt_does_not_list_is_a_warning(api, bundle, pointer, value):
    trace = api.upload(change(bundle, pointer, value))
    assert list(trace.warnings()) == ["unknown-cpu"]
    assert trace.addresses() == bundle.thread.addresses


@pytest.mark.parametrize("packets", [b"", bytes(4096), b"not a trace\n" * 50, kit.PSB[:14]],
                         ids=["empty", "zeros", "text", "most-of-a-psb"])
def test_a_trace_with_no_psb_is_a_warning(api, bundle, packets):
    bundle.files[PACKETS] = packets
    trace = api.upload(bundle)
    assert (list(trace.warnings()), trace["instructions"]) == (["no-sync-point"], 0)


def test_a_kernel_at_the_wrong_address_suggests_kaslr(api):
    bundle = kit.kernel_bundle(kit.record(kit.kernel().at(0xffffffff9b200000), tid=0))
    trace = api.upload(change(bundle, "/kernel/loadAddress", ABSENT))
    assert "KASLR" in trace.warnings()["decode-errors"]


def test_a_module_at_the_wrong_address_suggests_its_load_address(api, bundle):
    trace = api.upload(change(bundle, f"{MODULE}/loadAddress", "0x500000"))
    assert "loadAddress" in trace.warnings()["decode-errors"]
