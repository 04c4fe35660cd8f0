"""The symbols and lines of a module that many traces have are read once, and answer alike."""

from pathlib import Path

import kit

SOURCE = """
static inline __attribute__((always_inline)) void inner(void) { __asm__("nop"); }
__attribute__((noinline)) void NAME(void) { inner(); }
void unused(void) { inner(); inner(); }
void _start(void) { for (;;) NAME(); }
const char ballast[600000] = { 1 };
"""
ROUTES = "/threads/main/instructions", "/threads/main/stack?at=1", "/profile", "/coverage"


def bundle_of(name):
    """Whatever the name, the module has the same build id."""
    program = kit.assemble(SOURCE.replace("NAME", name), language="c",
                           flags=("-O1", "-Wl,--build-id=0x0123456789abcdef"))
    return kit.per_thread_bundle(kit.record(program, 100))


def answers(trace):
    return [kit.client.expect(trace.get(route), 200).content for route in ROUTES]


def make_known(daemon, bundle):
    traces = [daemon.api.upload(bundle) for _ in range(3)]
    kit.wait_until(lambda: "symbols kept" in daemon.log(), "the atlas")
    return traces


def test_a_known_module_gives_the_same_index_and_answers(start_daemon):
    daemon = start_daemon()
    bundle = bundle_of("first")
    wanted = answers(daemon.api.upload(bundle))
    assert b'"inner"' in wanted[1] and "symbols kept" not in daemon.log()
    daemon.restart()
    earlier = make_known(daemon, bundle)[0]
    blobs = set(daemon.data.glob("blobs/*/*"))
    later = daemon.api.upload(bundle)
    assert answers(later) == answers(earlier) == wanted
    assert set(daemon.data.glob("blobs/*/*")) == blobs, "the index is another"
    assert any("memfd:atlas" in Path(f"/proc/{pid}/maps").read_text() for pid in daemon.workers())


def test_a_file_that_claims_a_known_build_id_has_its_own_names(start_daemon):
    daemon = start_daemon()
    make_known(daemon, bundle_of("first"))
    for name in "other", "first":
        functions = daemon.api.upload(bundle_of(name)).json("/profile")["functions"]
        assert {each["function"] for each in functions} == {"_start", name}
