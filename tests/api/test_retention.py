"""What the daemon deletes by itself, and what it spares."""

import datetime
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import kit
from kit import run_command
from kit.client import expect
from kit.folder import blob_sizes, edit_catalog

FAR = "2999-01-01T00:00:00.000Z"
DAY_MS = 86400000
NO_GRACE = ["--retain-grace", "1ms"]


def stored_bytes(daemon):
    """The daemon's own count, once it is seen to agree with the disk."""
    def agreed():
        counted = edit_catalog(daemon, "SELECT value FROM counters WHERE name = 'stored_bytes'")
        return counted == [(sum(blob_sizes(daemon).values()),)] and counted[0]
    return kit.wait_until(agreed, "the count to agree with the disk")[0]


def names(api):
    return sorted(trace["name"] for trace in api.json("/v1/traces")["traces"])


def posted(api):
    return [module["buildId"] for module in api.json("/v1/modules")["modules"]]


def deletions(daemon, count):
    def logged():
        found = re.findall(r'"trace deleted".* name=(\w+) reason=(\S+)', daemon.log())
        return len(found) >= count and found
    return kit.wait_until(logged, f"{count} deletions")


def restart(daemon, *flags):
    daemon.flags = [*NO_GRACE, *map(str, flags)]
    daemon.restart()


def backdate(daemon, days):
    edit_catalog(daemon, f"UPDATE traces SET created_at_ms = created_at_ms - {days * DAY_MS}")
    edit_catalog(daemon, f"UPDATE module_files SET posted_at_ms = posted_at_ms - {days * DAY_MS}")


def test_by_default_only_a_trace_that_expires_goes(start_daemon, bundle):
    daemon = start_daemon(*NO_GRACE)
    for name in "old", "pinned", "expired":
        daemon.api.upload(bundle, name=name, pinned=name == "pinned")
    backdate(daemon, 3650)
    edit_catalog(daemon, "UPDATE traces SET expires_at_ms = 1 WHERE name <> 'old'")
    assert deletions(daemon, 1) == [("expired", "expiresAt")]
    assert names(daemon.api) == ["old", "pinned"]


def test_age_spares_the_new_the_pinned_and_those_with_an_expiry(start_daemon, bundle):
    daemon = start_daemon()
    api, used, unused = daemon.api, kit.demo(), kit.demo(mark=1)
    for program in used, unused:
        expect(api.post("/v1/modules", program.data), 201)
    pinned = api.upload(bundle, name="pinned", pinned=True)
    api.upload(bundle, name="dated", expiresAt=FAR)
    api.upload(bundle, name="first")
    api.upload(bundle, name="second")
    backdate(daemon, 8)
    api.upload(bundle, name="new")
    restart(daemon, "--retain-for", "7d")
    assert deletions(daemon, 2) == [("first", "retain-for"), ("second", "retain-for")]
    assert (names(api), posted(api)) == (["dated", "new", "pinned"], [])
    kit.problem(api.get(f"/buildid/{unused.build_id}/executable"), 404)
    assert api.get(f"/buildid/{used.build_id}/executable").content == used.data

    api.patch(pinned.path, json={"pinned": False})
    assert deletions(daemon, 3)[2] == ("pinned", "retain-for")


def test_size_takes_the_oldest_and_no_more_than_it_must(start_daemon):
    daemon = start_daemon()
    for mark, name in enumerate(["pinned", "a", "b", "c", "d"]):
        daemon.api.upload(kit.small_bundle(mark=mark), name=name, pinned=not mark, expiresAt=FAR)
    limit = stored_bytes(daemon) * 7 // 10
    backdate(daemon, 1)
    restart(daemon, "--retain-size", f"{limit}B")
    assert deletions(daemon, 2) == [("a", "retain-size"), ("b", "retain-size")]
    assert stored_bytes(daemon) <= limit
    assert names(daemon.api) == ["c", "d", "pinned"]


def padded_bundle(size, seed):
    """Its PT stream has `size` bytes of noise at its start, which do not pack."""
    bundle = kit.small_bundle(mark=seed)
    path = next(path for path, data in bundle.files.items() if data.startswith(kit.PSB))
    bundle.files[path] = random.Random(seed).randbytes(size) + bundle.files[path]
    return bundle


def await_a_turn(daemon):
    """Two expiries, one after the other, show that retention has had the time to act."""
    for _ in range(2):
        trace = daemon.api.upload(kit.small_bundle(mark=99), name="probe", expiresAt=FAR)
        edit_catalog(daemon, "UPDATE traces SET expires_at_ms = 1 WHERE name = 'probe'")
        kit.wait_until(lambda: trace.get().status_code == 404, "an expiry")


def stay_new(daemon, column, name):
    edit_catalog(daemon, f"UPDATE traces SET {column} = {column} + {DAY_MS} WHERE name = '{name}'")


def test_nothing_goes_while_the_pinned_alone_pass_the_size(start_daemon):
    daemon = start_daemon()
    daemon.api.upload(kit.small_bundle(), name="old")
    daemon.api.upload(padded_bundle(2 << 20, 1), name="pinned", pinned=True)
    restart(daemon, "--retain-size", "1M")
    kit.wait_until(lambda: "over --retain-size" in daemon.log(), "a warning")
    await_a_turn(daemon)
    assert names(daemon.api) == ["old", "pinned"]
    assert daemon.log().count("over --retain-size") == 1


def test_what_can_never_fit_goes_alone_after_its_grace(start_daemon):
    daemon = start_daemon()
    daemon.api.upload(kit.small_bundle(), name="old")
    daemon.api.upload(padded_bundle(2 << 20, 1), name="huge")
    stay_new(daemon, "created_at_ms", "huge")
    restart(daemon, "--retain-size", "1M")
    kit.wait_until(lambda: "over --retain-size" in daemon.log(), "a warning")
    assert names(daemon.api) == ["huge", "old"]
    backdate(daemon, 1)
    assert deletions(daemon, 1) == [("huge", "retain-size")]
    await_a_turn(daemon)
    assert names(daemon.api) == ["old"]


def test_a_module_that_can_never_fit_goes_alone(start_daemon):
    daemon = start_daemon()
    daemon.api.upload(kit.small_bundle(), name="old")
    noise = random.Random(1).randbytes(2 << 20)
    expect(daemon.api.post("/v1/modules", kit.demo(mark=1).data + noise), 201)
    restart(daemon, "--retain-size", "1M")
    kit.wait_until(lambda: not posted(daemon.api), "the module to go")
    assert names(daemon.api) == ["old"]


def test_size_spares_what_frees_nothing_and_goes_on_in_a_flood(start_daemon):
    daemon = start_daemon()
    for name in "twin", "pinned":
        daemon.api.upload(kit.small_bundle(), name=name, pinned=name == "pinned")
    for seed, name in enumerate(["a", "b", "flood"], 1):
        daemon.api.upload(padded_bundle((2 << 20) * (1 + (name == "flood")), seed), name=name)
    stay_new(daemon, "created_at_ms", "flood")
    restart(daemon, "--retain-size", "3M")
    assert deletions(daemon, 1) == [("a", "retain-size")]
    kit.wait_until(lambda: "over --retain-size" in daemon.log(), "a warning")
    assert names(daemon.api) == ["b", "flood", "pinned", "twin"]


def test_a_start_is_followed_by_a_grace(start_daemon, bundle):
    daemon = start_daemon()
    daemon.api.upload(bundle, name="old")
    daemon.api.upload(bundle, name="expired", expiresAt=FAR)
    expect(daemon.api.post("/v1/modules", kit.demo(mark=1).data), 201)
    backdate(daemon, 8)
    edit_catalog(daemon, "UPDATE traces SET expires_at_ms = 1 WHERE name = 'expired'")
    daemon.flags = ["--retain-for", "7d", "--retain-size", "1K"]
    daemon.restart()
    await_a_turn(daemon)
    assert names(daemon.api) == ["expired", "old"] and posted(daemon.api)
    assert '"retention policy" for=7d size="1 KiB" grace=10min' in daemon.log()
    assert '"deletions are due" reason=expiresAt' in daemon.log()


@pytest.mark.parametrize("upload, patch", [
    ({"pinned": True}, {"pinned": False}),
    ({"expiresAt": FAR}, {"expiresAt": None}),
    ({"expiresAt": FAR}, {"expiresAt": "2998-01-01T00:00:00Z"})])
def test_a_change_that_exposes_a_trace_is_followed_by_a_grace(start_daemon, bundle, upload, patch):
    daemon = start_daemon()
    trace = daemon.api.upload(bundle, name="slip", **upload)
    expect(daemon.api.patch(trace.path, json=patch), 200)
    edit_catalog(daemon, "UPDATE traces SET expires_at_ms = 1")
    await_a_turn(daemon)
    expect(daemon.api.patch(trace.path, json={"name": "renamed"}), 200)
    edit_catalog(daemon, f"UPDATE traces SET grace_from_ms = grace_from_ms - {DAY_MS}")
    kit.wait_until(lambda: not names(daemon.api), "the grace to end")


def test_age_and_size_wait_for_an_unpinned_trace(start_daemon):
    daemon = start_daemon()
    trace = daemon.api.upload(padded_bundle(2 << 20, 1), name="slip", pinned=True)
    backdate(daemon, 8)
    daemon.api.upload(kit.small_bundle(), name="other")
    expect(daemon.api.patch(trace.path, json={"pinned": False}), 200)
    stay_new(daemon, "grace_from_ms", "slip")
    restart(daemon, "--retain-for", "7d", "--retain-size", "1M")
    kit.wait_until(lambda: "over --retain-size" in daemon.log(), "a warning")
    assert names(daemon.api) == ["other", "slip"]


def test_a_pinned_trace_tells_what_an_unpin_would_bring(start_daemon, bundle):
    daemon = start_daemon()
    old = daemon.api.upload(bundle, pinned=True)
    dated = daemon.api.upload(bundle, pinned=True, expiresAt="2999-01-31T09:30:00Z")
    assert old.json("/expiry")["rule"] is None and not old.json("/expiry")["overdue"]
    backdate(daemon, 8)
    new = daemon.api.upload(bundle)
    restart(daemon, "--retain-for", "7d")
    expiries = [daemon.api.json(trace.path + "/expiry") for trace in (old, dated, new)]
    assert [(each["rule"], each["overdue"]) for each in expiries] == [
        ("retain-for", True), ("expiresAt", False), ("retain-for", False)]
    assert expiries[1]["dueAt"] == dated["expiresAt"]


def test_a_patch_needs_an_expiry_to_come(api, bundle):
    trace = api.upload(bundle)
    refusal = kit.problem(api.patch(trace.path, json={"expiresAt": "2001-01-01T00:00:00Z"}), 400)
    assert "a time to come" in refusal["detail"] and not api.json(trace.path)["expiresAt"]


def test_a_repeated_upload_may_keep_a_trace_longer_but_never_less(api, bundle):
    def upload(**parameters):
        trace = api.upload(bundle, headers={"Idempotency-Key": "kept longer"}, **parameters)
        return trace["pinned"], trace["expiresAt"]

    upload(expiresAt="2998-01-01T00:00:00Z")
    assert upload(pinned=True, expiresAt=FAR) == (True, FAR)
    assert upload(expiresAt="2997-01-01T00:00:00Z") == upload() == (True, FAR)


def test_a_pin_refuses_a_delete(daemon, bundle):
    api = daemon.api
    loose, pinned = api.upload(bundle), api.upload(bundle, pinned=True)
    assert "is pinned" in kit.problem(api.delete(pinned.path), 409)["detail"]
    words = ["delete", "-s", daemon.url, loose.id, pinned.id[:8]]
    result = run_command(*words)
    assert result.returncode == 1 and "--even-if-pinned" in result.stderr
    assert loose.get().ok and pinned.get().ok
    assert run_command(*words, "--even-if-pinned").returncode == 0
    assert loose.get().status_code == pinned.get().status_code == 404


@pytest.mark.parametrize("command, option, value", [
    ("serve", "retain-for", "6M"), ("serve", "retain-for", "30"), ("serve", "retain-size", "200"),
    ("serve", "retain-grace", "10"), ("push .", "expires", "6M"), ("push .", "expires", "7"),
    ("token create --name a --scope read", "expires", "90")])
def test_an_ambiguous_amount_is_refused(tmp_path, command, option, value):
    env = {"TRACEDEPOT_DATA": str(tmp_path / "data"), "TRACEDEPOT_LISTEN": "127.0.0.1:0"}
    variable = {f"TRACEDEPOT_{option.upper().replace('-', '_')}": value}
    for result in (run_command(*command.split(), f"--{option}", value, env=env),
                   run_command(*command.split(), env=env | variable)):
        assert result.returncode == 2 and f"not '{value}'" in result.stderr
    assert not (tmp_path / "data").exists()


def test_push_pins_and_sets_an_expiry(daemon, bundle, tmp_path):
    def push(*flags):
        return run_command("push", bundle.write(tmp_path), "-s", daemon.url, *flags)

    def pushed(*flags):
        return daemon.api.json(push(*flags).stdout.strip().removeprefix(daemon.url))

    trace = pushed("--pin", "--expires", "2999-01-01T02:00:00+02:00")
    assert (trace["pinned"], trace["expiresAt"]) == (True, FAR)
    trace = pushed("--expires", "7d")
    expires, created = (datetime.datetime.fromisoformat(trace[key])
                        for key in ("expiresAt", "createdAt"))
    assert not trace["pinned"] and round((expires - created).total_seconds() / 3600) == 7 * 24
    for text in "soon", "0", "2001-01-01T00:00:00Z", "9999999d":
        result = push("--expires", text)
        assert result.returncode == 2 and "--expires takes" in result.stderr


@pytest.mark.parametrize("text", ["7d", "2001-01-01T00:00:00Z"])
def test_an_upload_needs_an_expiry_to_come(api, bundle, text):
    assert "expiresAt" in kit.problem(api.post("/v1/traces", bundle, expiresAt=text), 400)["detail"]


def test_collection_never_takes_the_blobs_of_an_upload(start_daemon, bundle):
    """Each deletion, by a client or by retention, frees the very blobs that others are storing."""
    daemon = start_daemon("--retain-size", "1B", *NO_GRACE)
    archive, program, files = bundle.tar(), kit.demo(), set(bundle.files.values())

    def churn(number):
        api = kit.Client(daemon.url)
        for _ in range(12):
            trace = api.upload(archive, pinned=True)
            assert files <= set(trace.download().files.values())
            expect(api.post("/v1/modules", program.data), 201)
            if number % 2:
                expect(api.delete(trace.path, evenIfPinned=True), 204)
            else:
                assert api.patch(trace.path, json={"pinned": False}).status_code in (200, 404)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(churn, range(3)))
    kit.wait_until(lambda: stored_bytes(daemon) == 0, "an empty store")
    assert "level=error" not in daemon.log()
