"""How the dashboard's files are served. tests/web tries them in a browser."""

import pytest

import kit

WEB = kit.ROOT / "web"
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css",
         ".svg": "image/svg+xml"}


def test_every_file_is_served_with_its_type(api):
    files = {"/ui/" + str(file.relative_to(WEB)): file
             for file in WEB.rglob("*") if file.suffix in TYPES}
    for path, file in (files | {"/": WEB / "index.html"}).items():
        reply = api.get(path)
        assert reply.content == file.read_bytes(), path
        assert reply.headers["Content-Type"].split(";")[0] == TYPES[file.suffix]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_the_policy_allows_nothing_inline_or_foreign(api):
    policy = dict(part.split(" ", 1)
                  for part in api.get("/").headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}


def test_a_file_is_sent_again_only_if_it_changed(api):
    first = api.get("/ui/app.js")
    assert first.headers["Cache-Control"] == "no-cache"
    known = {"If-None-Match": first.headers["ETag"]}
    assert api.get("/ui/app.js", headers=known).status_code == 304
    assert api.get("/ui/style.css", headers=known).status_code == 200


@pytest.mark.parametrize("path", ["/ui/absent.js", "/ui/lib", "/ui/..%2Fopenapi/openapi.yaml"])
def test_nothing_else_is_served(api, path):
    assert "no file" in kit.problem(api.get(path), 404)["detail"]
