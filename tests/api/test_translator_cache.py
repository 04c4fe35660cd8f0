"""A full cache of translated code is emptied under running threads, and nothing is lost."""

from kit.emulated import Run, build


def test_a_program_with_more_code_than_the_cache_holds(api):
    run = Run(build("sprawl", "-O0"), backend="translator")
    assert run.result.returncode == 0, run.result
    instructions, emptyings, steps = map(int, run.result.stdout.split())
    assert emptyings > 0
    trace = run.upload(api)
    assert (trace["errors"], trace["warnings"]) == (0, [])
    rows = {row["function"]: row for row in trace.json("/profile", limit=1000)["functions"]}
    assert rows["sprawl"]["selfInstructions"] == instructions
    assert (rows["step"]["calls"], rows["descend"]["calls"]) == (steps, 21)
