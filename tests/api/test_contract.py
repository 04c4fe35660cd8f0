"""openapi/openapi.yaml says what the daemon does: the same routes, and the same replies."""

import json
import re
import urllib.parse

import jsonschema
import pytest
import yaml

import kit
from kit.ftrace import small_tracefs
from kit.memory import Kept, keep, remains
from test_attachments import OUTPUT

PATH = kit.ROOT / "openapi/openapi.yaml"
DOCUMENT = yaml.safe_load(PATH.read_text())


def resolved(node):
    """A copy in which each $ref is replaced by what it names."""
    if isinstance(node, list):
        return [resolved(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" not in node:
        return {key: resolved(value) for key, value in node.items()}
    target = DOCUMENT
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return resolved(target)


def objects(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from objects(child)


OPERATIONS = {
    (method.upper(), path):
        operation | {"parameters": item.get("parameters", []) + operation.get("parameters", [])}
    for path, item in resolved(DOCUMENT["paths"]).items()
    for method, operation in item.items() if method != "parameters"}
COLLECTION_OPERATIONS = {key for key, each in OPERATIONS.items() if "Collections" in each["tags"]}


def validate(value, schema):
    """Stricter than the contract, which leaves room to grow: each member must be described."""
    schema = resolved(schema)
    for node in list(objects(schema)):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    jsonschema.Draft202012Validator(schema).validate(value)


def check_reply(reply):
    """Returns the key of the operation that the reply belongs to."""
    path = urllib.parse.urlsplit(reply.url).path
    key, = (key for key in OPERATIONS if key[0] == reply.request.method
            and re.fullmatch(re.sub(r"{\w+}", "[^/]+", key[1]), path))
    response = OPERATIONS[key]["responses"][str(reply.status_code)]
    for name, header in response.get("headers", {}).items():
        assert name in reply.headers or not header.get("required"), name
    if "content" not in response:
        assert not reply.content
        return key
    media_type = reply.headers["Content-Type"].split(";")[0]
    schema = response["content"][media_type].get("schema")
    if media_type.endswith("json"):
        for text in reply.text.splitlines() if media_type.endswith("ndjson") else [reply.text]:
            validate(json.loads(text), schema)
    return key


def as_the_router_has_it(parameter):
    schema = parameter["schema"]
    item = schema.get("items", schema)
    return {"name": parameter["name"], "repeated": schema["type"] == "array",
            **{key: item[key] for key in ("type", "minimum", "maximum", "enum") if key in item}}


def test_routes_and_their_parameters_are_those_of_the_contract():
    routes = map(json.loads, kit.run_command("routes", check=True).stdout.splitlines())
    served = {(route["method"], route["path"]): {each["name"]: each for each in route["parameters"]}
              for route in routes}
    assert served == {
        key: {each["name"]: as_the_router_has_it(each)
              for each in operation["parameters"] if each["in"] == "query"}
        for key, operation in OPERATIONS.items()}


def test_operations_are_complete():
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)
    for (_, path), operation in OPERATIONS.items():
        assert operation["summary"] and operation["tags"] and "default" in operation["responses"]
        assert all(each["description"] for each in operation["parameters"])
        assert [each["name"] for each in operation["parameters"] if each["in"] == "path"] \
            == re.findall(r"{(\w+)}", path)


def test_examples_fit_their_schemas():
    examples = []
    for node in objects(DOCUMENT):
        examples += [(example, node) for example in node.get("examples", [])]
        examples += [(node["example"], node["schema"])] if "example" in node else []
    assert examples
    for example, schema in examples:
        jsonschema.Draft202012Validator.check_schema(resolved(schema))
        validate(example, schema)


def test_main_operations_have_examples():
    by_id = {operation["operationId"]: operation for operation in OPERATIONS.values()}
    for name in ("getTrace", "listInstructions", "listCalls", "getProfile", "search", "step",
                 "getDiff", "getLines", "getStack", "listEvents", "getCollection"):
        assert by_id[name]["responses"]["200"]["content"]["application/json"]["schema"]["examples"]


def test_the_daemon_serves_the_contract_of_its_version(api):
    assert api.get("/openapi.yaml").content == PATH.read_bytes()
    assert api.json("/openapi.json") == DOCUMENT
    assert api.json("/healthz")["version"] == DOCUMENT["info"]["version"]


def test_every_operation_replies_as_the_contract_says(api, bundle):
    program = kit.demo()
    cpus = api.upload(kit.kernel_bundle(kit.record(kit.kernel(), 500, tid=3, timed=True)))
    bundle.files["output"] = OUTPUT
    bundle.description.setdefault("tracedepot", {})["output"] = "output"
    upload = api.post("/v1/traces", bundle, tag="branch:main")
    trace = kit.Trace(api, upload.json()).refresh()
    ftrace = api.upload(small_tracefs().tar())
    kept = Kept(keep(remains(), "fault").upload(api))
    instructions = "/threads/main/instructions"
    replies = [
        upload,
        api.get("/healthz"),
        api.get("/readyz"),
        api.get("/metrics"),
        api.get("/v1/access"),
        api.get("/openapi.yaml"),
        api.get("/openapi.json"),
        api.get("/"),
        api.get("/ui/app.js"),
        api.get("/v1/traces", limit=1),
        api.get("/v1/failures", limit=1),
        api.post("/v1/validate", bundle),
        api.post("/v1/validate", bundle.text()),
        api.post("/v1/modules", program.data),
        api.post("/v1/baselines/wanted", json={"command": ["./t"]}),
        api.post("/v1/modules/missing", json={"buildIds": ["ab" * 20]}),
        api.get(f"/buildid/{program.build_id}/executable"),
        api.get(f"/buildid/{program.build_id}/debuginfo"),
        api.get("/v1/modules"),
        api.delete(f"/v1/modules/{program.build_id}"),
        api.patch(trace.path, json={"expiresAt": "2999-01-01T00:00:00Z"}),
        api.post(f"{trace.path}/reindex", wait=True),
        *(each.get(route) for each in (trace, cpus)
          for route in ("", "/threads", "/modules", instructions)),
        *(trace.get(instructions, format=form, count=300) for form in ("ndjson", "text")),
        *(trace.get("/bundle", format=form) for form in ("tar", "tar.gz", "tar.zst", "zip")),
        trace.get("/threads/main/lines"),
        trace.get("/ending"),
        *(trace.get("/output", format=form) for form in ("json", "text")),
        trace.get("/source"),
        trace.get("/threads/main/raw"),
        trace.get("/profile", headers={"If-None-Match": "*"}),
        *(trace.get("/threads/main/search", function=name) for name in ("parse", "prase")),
        trace.get("/threads/main/step", by="over"),
        *(trace.get(f"/debugger/{route}") for route in ("program", "threads", "resume")),
        trace.get("/debugger/files/" + trace.json("/debugger/program")["modules"][0]["sha256"]),
        trace.get("/threads/main/mock-stack"),
        trace.get("/threads/main/code", address="0x401000"),
        *(trace.get("/profile", format=form) for form in ("json", "folded")),
        *(trace.get(route) for route in ("/coverage", "/export", "/threads/main/stack",
                                         "/threads/main/calls", "/threads/main/activity",
                                         "/paths")),
        trace.get("/diff", against=trace["id"]),
        trace.get("/baselines"),
        trace.get("/expiry"),
        trace.get("/explanation"),
        *map(kept.trace.get, ("", "/explanation", "/memory", kept.path + "/core")),
        kept.trace.get(kept.path + "/bytes", address="0x400000", size=4),
        cpus.get("/cpus/3/raw", headers={"Range": "bytes=0-9"}),
        *(ftrace.get(route) for route in ("", "/kernel", "/events", "/layers")),
        ftrace.get("/events", format="text", flags="sym_offset"),
        *(ftrace.get("/tracing", format=form) for form in ("tar", "trace.dat")),
        api.delete(trace.path),
    ]
    assert [reply.url for reply in replies if not reply.ok] == []
    replies += map(ftrace.get, ("/kernel/log", "/layers/tasks"))  # only a dump has these
    replies.append(ftrace.get("/events/call", position=0))  # and only function_graph, this
    replies.append(api.get("/v1/client"))  # not every build has one
    assert set(map(check_reply, replies)) == set(OPERATIONS) - COLLECTION_OPERATIONS


def test_collections_reply_as_the_contract_says(start_daemon):
    api = start_daemon("--allow-collect").api
    start = api.post("/v1/collections", json={"command": ["sleep", "60"], "backend": "emulator"})
    path = start.headers["Location"]
    thread, = kit.wait_until(
        lambda: [each for each in api.json(path)["threads"] if each["iptBytes"]], "packets")
    refusals = [api.post(path + "/threads", json={"tid": thread["tid"]}),
                api.get(path + "/cpus/0/data")]
    replies = [start, api.get("/v1/host"), api.get("/v1/collections"), api.get(path),
               api.get(path + "/threads/main/data"), api.post(path + "/snapshot"),
               api.post(path + "/stop"), api.delete(path)]
    assert [reply.url for reply in replies if not reply.ok] == []
    assert set(map(check_reply, replies + refusals)) == COLLECTION_OPERATIONS


def test_warnings_and_error_events_fit_the_contract(api):
    bundle = kit.small_bundle(mark="never uploaded")
    del bundle.files["modules/demo"]
    trace = api.upload(bundle)
    assert trace["warnings"] and trace.errors()
    for route in "", "/modules", "/threads/main/instructions":
        check_reply(trace.get(route))
    check_reply(trace.get("/threads/main/instructions", format="ndjson"))


@pytest.mark.parametrize("status, ask", [
    (400, lambda trace: trace.get("/threads", limit=0)),
    (404, lambda trace: trace.get("/threads/7/instructions")),
    (409, lambda trace: trace.get("/threads/main/instructions", revision=99)),
    (413, lambda trace: trace.client.patch(trace.path, b" " * (5 << 20))),
    (415, lambda trace: trace.client.post("/v1/traces", b"plain text\n")),
    (416, lambda trace: trace.get("/threads/main/raw", headers={"Range": "bytes=99999999-"})),
    (422, lambda trace: trace.client.post("/v1/validate", b'{"type": "intel-pt"}')),
])
def test_problems_fit_the_contract(trace, status, ask):
    reply = ask(trace)
    kit.problem(reply, status)
    check_reply(reply)
