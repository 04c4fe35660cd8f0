"""A token for CI uploads, and sees how its own runs ended. It reaches nothing else."""

import pytest

import kit
from kit import run_command
from kit.client import expect
from kit.folder import digest
from kit.samples import demo
from test_access import bearer, create, operations, token_command

OWN = ["", "/threads", "/modules", "/ending", "/explanation", "/threads/1/stack",
       "/threads/1/lines"]


def client(daemon, name, scope):
    api = kit.Client(daemon.url)
    api.secret = create(daemon.data, name, scope)
    api.session.headers.update(bearer(api.secret))
    return api


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def ci(daemon):
    return client(daemon, "ci", "upload")


@pytest.fixture
def owner(daemon):
    return client(daemon, "owner", "admin")


def without_modules(bundle):
    del bundle.description["processes"][0]["modules"][0]["file"]
    return kit.Bundle(bundle.description, {name: data for name, data in bundle.files.items()
                                           if not name.startswith("modules/")})


def is_whole(trace):
    return all(module["present"] for module in trace.json("/modules")["modules"])


def test_it_reads_only_the_ending_of_its_own_traces(daemon, ci, owner, bundle):
    own, other = ci.upload(bundle), owner.upload(bundle)
    for method, path, _, _ in operations():
        if path.startswith("/v1/traces/1"):
            route = path.removeprefix("/v1/traces/1")
            kit.problem(ci.request(method, other.path + route), 403)
            status = ci.request(method, own.path + route.replace("/1/", "/main/")).status_code
            assert status == (200 if method == "GET" and route in OWN else 403), (method, route)
    kit.problem(own.get("/diff", against=other["id"]), 403)

    token_command(daemon.data, "revoke", "ci")
    kit.problem(client(daemon, "ci", "upload").get(own.path), 403)


def test_a_build_id_gets_it_no_code(ci, owner):
    program = demo()
    expect(owner.post("/v1/modules", program.data), 201)
    own = ci.upload(without_modules(kit.small_bundle()))
    assert is_whole(own)
    for route in "/bundle", "/threads/main/instructions":
        kit.problem(own.get(route), 403)
    for part in "executable", "debuginfo":
        kit.problem(ci.get(f"/buildid/{program.build_id}/{part}"), 403)

    # Nor does a blob's name stand for its bytes.
    named = kit.small_bundle()
    named.description["processes"][0]["threads"][0]["iptTrace"] = digest(program.data)
    assert "does not exist in the bundle" in ci.post("/v1/traces", named.tar()).text


def test_its_idempotency_keys_are_its_own(daemon, ci, owner, bundle):
    def send(api, body):
        return api.upload(body, headers={"Idempotency-Key": "run-7"})["id"]

    senders = {ci: bundle, owner: bundle, client(daemon, "second", "upload"): kit.small_bundle(50)}
    ids = [send(*each) for each in senders.items()]
    assert len(set(ids)) == 3 and [send(*each) for each in senders.items()] == ids


def test_its_modules_change_no_trace_of_others(ci, owner):
    program = demo()
    lacking = without_modules(kit.small_bundle())
    own, other = ci.upload(lacking), owner.upload(lacking)
    attach = {"systemPath": f"/opt/app/{program.name}"}
    kit.problem(ci.post("/v1/modules", program.data, trace=other["id"], **attach), 403)
    expect(ci.post("/v1/modules", program.data, trace=own["id"], **attach), 201)
    ci.upload(kit.small_bundle())
    assert is_whole(own) and not is_whole(other)
    expect(owner.post("/v1/modules", program.data), 201)
    assert is_whole(other)


def test_its_modules_displace_none(ci, owner):
    program = demo()
    copies = sorted((program.data + bytes(n) for n in range(3)), key=digest)
    for api, data in (ci, copies[0]), (owner, copies[2]), (ci, copies[1]):
        expect(api.post("/v1/modules", data), 201)
    assert owner.get(f"/buildid/{program.build_id}/executable").content == copies[2]


def test_record_and_push_need_no_more(daemon, ci, bundle, tmp_path):
    env = {"TRACEDEPOT_TOKEN": ci.secret}
    for _ in range(2):  # the second leaves out the modules that the first has sent
        run = run_command("record", "--push", daemon.url, "--", "false", env=env, cwd=tmp_path)
        assert run.returncode == 1 and "FAILED" in run.stderr
        assert "scope" not in run.stderr and "The whole run" in run.stderr
    run_command("push", "--wait", "--server", daemon.url, bundle.write(tmp_path), env=env,
                check=True)
