"""Listing, changing and deleting traces, and reading their raw data."""

import datetime
import itertools
import os
import random
import re
import uuid

import pytest

import kit


@pytest.fixture
def unique():
    """A word that no other test's traces have."""
    return uuid.uuid4().hex


def found(api, **filters):
    return [trace["id"] for trace in api.json("/v1/traces", **filters)["traces"]]


def pages(api, path, key, **query):
    cursor = None
    while True:
        page = api.json(path, cursor=cursor, **query)
        yield page[key]
        if (cursor := page["nextCursor"]) is None:
            return


def test_an_upload_is_described(api, bundle):
    reply = api.post("/v1/traces", bundle, name="tëst <1> & 2", tag=["url:http://a/b", "empty:"],
                     wait=True)
    trace = reply.json()
    assert api.json(reply.headers["Location"]) == trace
    assert trace["name"] == "tëst <1> & 2"
    assert trace["tags"] == {"url": "http://a/b", "empty": ""}
    assert (trace["instructions"], trace["errors"], trace["mainTid"]) == (2000, 0, 100)
    assert trace["traceBytes"] == len(bundle.files["threads/100.intelpt_trace"])
    created = datetime.datetime.fromisoformat(trace["createdAt"])
    assert abs(datetime.datetime.now(datetime.timezone.utc) - created).total_seconds() < 600


@pytest.mark.parametrize("query", [
    {"tag": "main"}, {"tag": ":main"}, {"tag": ["a:1", "a:2"]}, {"tag": "a:" + "x" * 1025},
    {"name": "x" * 513}, {"name": "two\nlines"},
], ids=range(6))
def test_an_upload_with_a_bad_label_is_refused(api, bundle, query):
    before = found(api, limit=1)
    kit.problem(api.post("/v1/traces", bundle, **query), 400)
    assert found(api, limit=1) == before


def test_a_retried_upload_is_stored_once(api, bundle, unique):
    first, second = (api.upload(bundle, name=unique, headers={"Idempotency-Key": unique})
                     for _ in range(2))
    assert found(api, q=unique) == [first.id] == [second.id]


def test_filters(api, bundle, unique):
    program = kit.demo(unique, mark=unique)
    old = api.upload(bundle, name=f"{unique} 100%", tag=[f"{unique}:a", "os:linux"]).id
    new = api.upload(kit.per_thread_bundle(kit.record(program, 50)), name=f"{unique} 1000",
                     tag=f"{unique}:b").id
    for filters, expected in [
        ({"tag": unique}, [new, old]),
        ({"tag": f"{unique}:a"}, [old]),
        ({"tag": f"{unique}:"}, []),
        ({"q": f"{unique}:  a"}, [old]),
        ({"tag": [unique, "os:linux"]}, [old]),
        ({"q": unique.upper()}, [new, old]),
        ({"q": f"{unique}:b"}, [new]),
        ({"q": f"{unique} 100%"}, [old]),
        ({"q": f"{unique}_100"}, []),
        ({"q": old}, [old]),
        ({"module": unique}, [new]),
        ({"module": f"/opt/app/{unique}"}, [new]),
        ({"module": program.build_id.upper()}, [new]),
        ({"module": "demo", "tag": unique}, [old]),
        ({"tag": unique, "state": "ready", "q": ""}, [new, old]),
        ({"tag": unique, "state": "failed"}, []),
    ]:
        assert found(api, **filters) == expected, filters


def test_pages_of_traces_hold_each_once(api, bundle, unique):
    ids = [api.upload(bundle, name=unique).id for _ in range(4)][::-1]
    for limit, sizes in (1, [1, 1, 1, 1]), (3, [3, 1]), (4, [4]):
        listed = list(pages(api, "/v1/traces", "traces", q=unique, limit=limit))
        assert [len(page) for page in listed] == sizes
        assert [trace["id"] for page in listed for trace in page] == ids


def test_a_cursor_outlives_uploads_and_deletions(api, bundle, unique):
    old, new = (api.upload(bundle, name=unique) for _ in range(2))
    cursor = api.json("/v1/traces", q=unique, limit=1)["nextCursor"]
    api.delete(new.path)
    api.upload(bundle, name=unique)
    assert found(api, q=unique, cursor=cursor) == [old.id]


def test_threads_and_modules_come_in_pages(api):
    programs = [kit.library_user(), kit.library()]
    trace = api.upload(kit.per_thread_bundle(*(kit.record(programs, 50, tid=tid)
                                               for tid in (100, 101, 102))))
    threads = list(pages(api, f"{trace.path}/threads", "threads", limit=2))
    assert [[(row["tid"], row["main"]) for row in page] for page in threads] \
        == [[(100, True), (101, False)], [(102, False)]]
    modules = pages(api, f"{trace.path}/modules", "modules", limit=1)
    assert {(row["name"], row["buildId"], row["loadAddress"], row["present"]) for row, in modules} \
        == {(each.name, each.build_id, hex(each.load_address), True) for each in programs}


def test_a_patch_changes_only_what_it_names(api, bundle):
    trace = api.upload(bundle, tag=["keep:1", "drop:2", "change:3"])
    expected = trace.record
    for patch, changes in [
        ({}, {}),
        ({"name": 'a "name" \\ é', "pinned": True}, None),
        ({"tags": {"drop": None, "change": "4", "add": "5", "absent": None}},
         {"tags": {"keep": "1", "change": "4", "add": "5"}}),
        ({"expiresAt": "2996-02-29T01:30:00.5+02:00"}, {"expiresAt": "2996-02-28T23:30:00.500Z"}),
        ({"expiresAt": "2999-12-31 23:00:00.123456-01:30"},
         {"expiresAt": "3000-01-01T00:30:00.123Z"}),
        ({"expiresAt": None, "pinned": False}, None),
        ({"tags": None}, {"tags": {}}),
    ]:
        expected = expected | (patch if changes is None else changes)
        assert api.patch(trace.path, json=patch).json() == expected == trace.json()


@pytest.mark.parametrize("patch", [
    {"state": "ready"}, {"name": None}, {"name": 7}, {"name": ""}, {"name": "a\0b"},
    {"pinned": "true"}, {"tags": ["a:b"]}, {"tags": {"a": 1}}, {"tags": {"a:b": "c"}},
    {"tags": {"": "c"}}, {"tags": {f"k{n}": "" for n in range(101)}}, {"expiresAt": 1900000000},
    *({"expiresAt": text} for text in [
        "", "2999-01-01", "2999-01-01T00:00:00", "2999-02-29T00:00:00Z", "2999-00-10T00:00:00Z",
        "2999-01-00T00:00:00Z", "2999-01-01T24:00:00Z", "2999-01-01T00:00:00Zx",
        "1969-01-01T00:00:00Z", "9999-12-31T23:59:59-01:00"]),
], ids=lambda patch: ascii(patch)[:48])
def test_a_bad_patch_changes_nothing(api, trace, patch):
    kit.problem(api.patch(trace.path, json={"name": "new", "pinned": True} | patch), 400)
    assert trace.json() == trace.record


@pytest.mark.parametrize("body", [
    b"", b"null", b"[]", b"name=x", b'{"name": "x"', b'{"name": "x"} {}', b'{"name": "caf\xe9"}',
    '{"name": "x"}'.encode("utf-16"), b"[" * 10000,
], ids=range(9))
def test_a_patch_must_be_a_json_object(api, trace, body):
    assert "JSON" in kit.problem(api.patch(trace.path, body), 400)["detail"]


def test_a_patch_may_come_from_a_windows_editor(api, trace):
    assert api.patch(trace.path, b'\xef\xbb\xbf{\r\n"name": "x"\r\n}\r\n').json()["name"] == "x"


def test_a_deleted_trace_is_gone_and_its_twin_is_whole(api, bundle):
    gone, twin = api.upload(bundle), api.upload(bundle)
    assert api.delete(gone.path).status_code == 204
    for route in ("", "?wait=true", "/threads", "/modules", "/bundle", "/threads/main/raw",
                  "/threads/main/instructions"):
        kit.problem(gone.get(route), 404)
    kit.problem(api.patch(gone.path, json={}), 404)
    kit.problem(api.delete(gone.path), 404)
    assert twin.addresses() == bundle.thread.addresses


def test_raw_data_belongs_to_a_thread_or_to_a_cpu(api, trace, bundle):
    for tid in 100, "main":
        assert trace.get(f"/threads/{tid}/raw").content == bundle.files["threads/100.intelpt_trace"]
    kit.problem(trace.get("/threads/7/raw"), 404)
    kit.problem(trace.get("/cpus/0/raw"), 404)

    thread = kit.record(kit.kernel(), 500, tid=3, timed=True)
    kernel = api.upload(kit.kernel_bundle(thread))
    assert kernel.get("/cpus/3/raw").content == thread.stream.data()
    kit.problem(kernel.get("/cpus/2/raw"), 404)


def test_ranges_of_raw_data(trace, bundle):
    data = bundle.files["threads/100.intelpt_trace"]
    size = len(data)

    def get(header, **more):
        return trace.get("/threads/main/raw", headers={"Range": header, **more})

    for text, first, last in [("0-0", 0, 0), ("5-9", 5, 9), ("7-", 7, size - 1),
                              ("-4", size - 4, size - 1), (f"-{size + 1}", 0, size - 1),
                              (f"3-{10**30}", 3, size - 1)]:
        reply = get(f"bytes={text}")
        assert (reply.status_code, reply.content) == (206, data[first:last + 1]), text
        assert reply.headers["Content-Range"] == f"bytes {first}-{last}/{size}"
    for text in f"{size}-", "-0", f"{10**30}-":
        reply = get(f"bytes={text}")
        kit.problem(reply, 416)
        assert reply.headers["Content-Range"] == f"bytes */{size}"
    for header in "bytes=9-5", "bytes=0-1,4-5", "bytes=-", "bytes=", "lines=1-2":
        reply = get(header)
        assert (reply.status_code, reply.content) == (200, data), header
    assert get("bytes=0-1", **{"If-Range": reply.headers["ETag"]}).content == data[:2]
    assert get("bytes=0-1", **{"If-Range": '"another"'}).content == data


@pytest.mark.parametrize("name", ['../../x"; filename="y', ".hidden", "-rf", "é" * 256])
def test_a_download_has_a_safe_file_name(api, bundle, name):
    trace = api.upload(bundle, name=name)
    header = trace.get("/bundle", format="tar.gz").headers["Content-Disposition"]
    assert re.fullmatch(rf'attachment; filename="\w[\w.-]*-{trace.id}\.tar\.gz"', header, re.ASCII)


def test_the_store_says_which_modules_it_lacks(api, unique):
    program = kit.demo(mark=unique)
    ids = {"buildIds": [program.build_id.upper()]}
    assert api.post("/v1/modules/missing", json=ids).json() == ids
    kit.problem(api.get(f"/buildid/{program.build_id}/executable"), 404)
    assert api.post("/v1/modules", program.data).json()["buildId"] == program.build_id
    assert api.post("/v1/modules/missing", json=ids).json() == {"buildIds": []}
    assert api.get(f"/buildid/{program.build_id}/executable").content == program.data
    for body in {}, {"buildIds": "ab"}, {"buildIds": [7]}, {"buildIds": ["not hex"]}:
        kit.problem(api.post("/v1/modules/missing", json=body), 400)


def test_filters_hold_over_many_traces_that_change(start_daemon):
    """More than a shelf of them: see store/catalog/terms.h."""
    api, chance, body = start_daemon().api, random.Random(1), kit.small_bundle(50).tar()
    labels = {}
    for _ in range(70):
        name, colour = chance.choice(["north", "south"]), chance.choice(["red", "blue"])
        labels[api.upload(body, name=name, tag=f"colour:{colour}").id] = name, colour
    for id in chance.sample(list(labels), 20):
        assert api.patch(f"/v1/traces/{id}", json={"name": "west", "tags": {"colour": "red"}}).ok
        labels[id] = "west", "red"
    for id in chance.sample(list(labels), 20):
        assert api.delete(f"/v1/traces/{id}").ok
        del labels[id]
    for name, colour in itertools.product(["north", "south", "west"], ["red", "blue"]):
        listed = pages(api, "/v1/traces", "traces", q=name, tag=f"colour:{colour}",
                       function="main", limit=4)
        assert [trace["id"] for page in listed for trace in page] \
            == [id for id in reversed(labels) if labels[id] == (name, colour)]
    assert found(api, q="\t") == []


def test_long_and_odd_text_is_stored_and_filtered_by(api, bundle):
    path, value = f"/{os.urandom(1900).hex()}/demo", os.urandom(512).hex()
    bundle.description["processes"][0]["modules"][0]["systemPath"] = path
    keys = ["B", "Z", "_", "a", "\u00e9", "\U0010fe80"]
    trace = api.upload(bundle, tag=[f"{key}:{value}" for key in reversed(keys)])
    assert list(trace["tags"]) == keys
    for query in {"module": path}, {"tag": f"{keys[-1]}:{value}"}, {"q": value[:99]}:
        assert [each["id"] for each in api.json("/v1/traces", **query)["traces"]] == [trace.id]
    for name in "module", "tag", "q", "function":
        reply = api.get("/v1/traces", **{name: b"\xff\xed\xa0"})
        assert reply.status_code == 400 or reply.json()["traces"] == []
    assert api.delete(trace.path).status_code == 204
    assert not api.json("/v1/traces", module=path)["traces"]
