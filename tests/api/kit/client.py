"""A thin client. The HTTP verbs return the reply as it came; the other methods expect success."""

import functools

import requests

from .bundle import Bundle


def _spelled(value):
    return str(value).lower() if isinstance(value, bool) else value


def expect(reply, status):
    assert reply.status_code == status, \
        f"{reply.request.method} {reply.url}: {reply.status_code} {reply.text[:2000]}"
    return reply


def problem(reply, status):
    """Checks that the reply is a problem report with this status, and returns its body."""
    body = expect(reply, status).json()
    assert reply.headers["Content-Type"].startswith("application/problem+json")
    assert body["status"] == status and body["detail"]
    return body


class Client:
    def __init__(self, url):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False

    def request(self, method, path, body=None, *, headers=None, json=None, files=None,
                stream=False, **query):
        """Other keywords are query parameters. A Bundle as the body is sent as a tar."""
        return self.session.request(
            method, self.url + path, data=body.tar() if isinstance(body, Bundle) else body,
            headers=headers, json=json, files=files, stream=stream, timeout=60,
            params={name: _spelled(value) for name, value in query.items()})

    get = functools.partialmethod(request, "GET")
    post = functools.partialmethod(request, "POST")
    patch = functools.partialmethod(request, "PATCH")
    delete = functools.partialmethod(request, "DELETE")

    def json(self, path, **query):
        return expect(self.get(path, **query), 200).json()

    def upload(self, body=None, wait=True, **options):
        """Stores a trace and, unless `wait` is false, sees it become ready."""
        reply = expect(self.post("/v1/traces", body, wait=wait, **options), 201)
        trace = Trace(self, reply.json())
        assert not wait or trace["state"] == "ready", trace.record
        return trace


class Trace:
    """A stored trace. trace["state"] reads the record as it was last fetched."""

    def __init__(self, client, record):
        self.client = client
        self.record = record
        self.id = record["id"]
        self.path = f"/v1/traces/{self.id}"

    def __getitem__(self, key):
        return self.record[key]

    def refresh(self):
        """Waits for indexing to end, and fetches the record again."""
        self.record = self.json(wait=True)
        return self

    def get(self, route="", **query):
        return self.client.get(self.path + route, **query)

    def json(self, route="", **query):
        return self.client.json(self.path + route, **query)

    def warnings(self):
        """Each warning's detail, by code."""
        return {warning["code"]: warning["detail"] for warning in self["warnings"]}

    def threads(self):
        """Each thread's row, by tid."""
        return {thread["tid"]: thread for thread in self.json("/threads")["threads"]}

    def page(self, tid="main", **query):
        return self.json(f"/threads/{tid}/instructions", **query)

    def read(self, tid="main", count=100000, **query):
        """A whole thread, read in pages of `count`: its instructions and its events."""
        instructions, events, start = [], [], 0
        while start is not None:
            page = self.page(tid, start=start, count=count, **query)
            instructions += page["instructions"]
            events += page["events"]
            assert page["next"] is None or page["next"] > start
            start = page["next"]
        return instructions, events

    def addresses(self, tid="main"):
        return [int(row["address"], 16) for row in self.read(tid, fields="address")[0]]

    def errors(self, tid="main"):
        return [event for event in self.read(tid, fields="address")[1] if event["kind"] == "error"]

    def download(self, **query):
        return Bundle.unpack(expect(self.get("/bundle", **query), 200).content)
