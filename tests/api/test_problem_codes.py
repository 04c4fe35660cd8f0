"""What a client can act on has a code, so that none needs to read a refusal's words."""

import kit
from kit.bundle import tar


def test_an_upload_with_a_recording_to_choose_has_a_code(api, bundle):
    both = tar(bundle.entries("a/") | bundle.entries("b/"))
    for options in {}, {"description": "trace.json"}, {"description": "c/trace.json"}:
        reply = api.post("/v1/traces", both, **options)
        kit.problem(reply, 422)
        assert reply.json()["code"] == "choose-recording"

    nothing_to_choose = api.post("/v1/traces", tar({"notes.txt": b"none"}))
    kit.problem(nothing_to_choose, 422)
    assert "code" not in nothing_to_choose.json()
