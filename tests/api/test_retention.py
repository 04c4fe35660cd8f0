"""What the daemon deletes by itself, and what it spares."""

import datetime
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import kit
from kit import run_command
from kit.client import expect
from kit.folder import blob_sizes, edit_catalog

FAR = "2999-01-01T00:00:00.000Z"
DAY_MS = 86400000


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
    daemon.flags = list(map(str, flags))
    daemon.restart()


def backdate(daemon, days):
    edit_catalog(daemon, f"UPDATE traces SET created_at_ms = created_at_ms - {days * DAY_MS}")
    edit_catalog(daemon, f"UPDATE module_files SET posted_at_ms = posted_at_ms - {days * DAY_MS}")


def test_by_default_only_a_trace_that_expires_goes(start_daemon, bundle):
    daemon = start_daemon()
    traces = [daemon.api.upload(bundle, name=name, pinned=name == "pinned")
              for name in ("old", "pinned", "expired")]
    backdate(daemon, 3650)
    for trace in traces[1:]:
        expect(daemon.api.patch(trace.path, json={"expiresAt": "2001-01-01T00:00:00Z"}), 200)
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
    restart(daemon, "--retain-size", limit)
    assert deletions(daemon, 2) == [("a", "retain-size"), ("b", "retain-size")]
    assert stored_bytes(daemon) <= limit
    assert names(daemon.api) == ["c", "d", "pinned"]


def test_pinned_and_new_traces_may_pass_the_size(start_daemon, bundle):
    daemon = start_daemon("--retain-size", 1)
    daemon.api.upload(bundle, name="pinned", pinned=True)
    daemon.api.upload(bundle, name="new")
    kit.wait_until(lambda: "over --retain-size" in daemon.log(), "a warning")
    assert names(daemon.api) == ["new", "pinned"]
    backdate(daemon, 1)
    assert deletions(daemon, 1) == [("new", "retain-size")]
    assert daemon.log().count("over --retain-size") == 1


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
    daemon = start_daemon("--retain-size", 1, "--retain-grace", "1ms")
    archive, program, files = bundle.tar(), kit.demo(), set(bundle.files.values())

    def churn(number):
        api = kit.Client(daemon.url)
        for _ in range(12):
            trace = api.upload(archive, pinned=True)
            assert files <= set(trace.download().files.values())
            expect(api.post("/v1/modules", program.data), 201)
            if number % 2:
                expect(api.delete(trace.path), 204)
            else:
                assert api.patch(trace.path, json={"pinned": False}).status_code in (200, 404)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(churn, range(3)))
    kit.wait_until(lambda: stored_bytes(daemon) == 0, "an empty store")
    assert "level=error" not in daemon.log()
