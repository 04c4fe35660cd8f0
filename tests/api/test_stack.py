"""The stack at any instruction is the one that the executor had."""

import random

import pytest

import kit

RECURSION = """
FUNCTION _start
    call descend
    nop
    hlt
END _start
FUNCTION descend
    jz 1f
    call descend
1:  ret
END descend
"""

# Two tasks that hand over with a function whose name says nothing.
TASKS = """
FUNCTION _start
1:  call hand_over
resume_first:
    jmp 1b
END _start
FUNCTION second
1:  call work
    jmp 1b
END second
FUNCTION work
    call hand_over
resume_second:
    jmp work
END work
FUNCTION hand_over
    jmp *%rax
END hand_over
"""


def random_program(seed, link="static", size=8):
    """Functions that call and tail-call any other, and an interrupt handler."""
    rng = random.Random(seed)
    names = [f"f{number}" for number in range(size)]
    lines = ["FUNCTION _start", "1:", *(f"call {name}" for name in names), "jmp 1b", "END _start",
             "FUNCTION handler", "nop", "call leaf", "iretq", "END handler",
             "FUNCTION leaf", "ret", "END leaf"]
    for name in names:
        lines += [f"FUNCTION {name}", "nop"]
        for _ in range(rng.randrange(1, 4)):
            one, other = rng.sample(names, 2)
            lines += ["jz 1f # taken 0.6", rng.choice([
                f"call {one}", f"call *%rax # to {one} {other}", f"call {name}", f"jmp {one}",
                f"jmp *%rax # to {one} {other}", f"jnz {one}", "call 1f",
                "nop" if link == "kernel" else "syscall"]), "1: nop"]
        lines += ["ret", f"END {name}"]
    return kit.assemble("\n".join(lines) + "\n", f"random{seed}", link=link)


def stack_at(trace, thread, index, **query):
    return trace.json(f"/threads/{thread.tid}/stack", at=index, **query)


def found(stack):
    return [(frame["function"], int(frame["address"], 16), frame["line"])
            for frame in stack["frames"]]


def expected(thread, index):
    return [(each.function, each.address, each.line) for each in thread.stack(index)]


def sample(thread, count=60):
    return random.Random(0).sample(range(len(thread.addresses)), count)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(api, seed):
    thread = kit.record(random_program(seed), 6000, seed=seed, psb_period=48 << seed,
                        interrupts=0.02 * (seed % 2), compress_returns=seed % 3 > 0)
    trace = api.upload(kit.per_thread_bundle(thread))
    for index in sample(thread):
        stack = stack_at(trace, thread, index)
        assert found(stack) == expected(thread, index), index
        assert stack["complete"]


def test_recursion_100000_deep(api):
    depth = 100_000
    thread = kit.record(kit.assemble(RECURSION), 4 * depth, script=[False] * (depth - 1) + [True])
    trace = api.upload(kit.per_thread_bundle(thread))
    for index in (depth, 2 * depth - 1, 2 * depth + depth // 2):
        stack, frames = stack_at(trace, thread, index, limit=3), expected(thread, index)
        assert (stack["depth"], found(stack)) == (len(frames), frames[:3])
    assert stack_at(trace, thread, 2 * depth - 1, limit=1)["depth"] == depth + 1
    outermost = stack_at(trace, thread, 2 * depth - 1, skip=depth - 2, limit=10)
    assert found(outermost) == expected(thread, 2 * depth - 1)[-3:]


def test_returns_reveal_the_callers_in_a_wrapped_ring(api):
    thread = kit.record(kit.assemble(RECURSION), 9000, script=[False] * 2000 + [True],
                        psb_period=64)
    bundle = kit.per_thread_bundle(thread)
    bundle.files["threads/100.intelpt_trace"] = \
        thread.stream.data()[thread.stream.psb_offsets[3] - 5:]
    trace = api.upload(bundle)
    lost = len(thread.addresses) - len(trace.addresses())
    assert 0 < lost < 4000
    for index in (0, 1, 4001 - lost, 5000 - lost):
        stack = stack_at(trace, thread, index, limit=5000)
        assert found(stack) == expected(thread, lost + index)
        assert not stack["complete"]
        assert stack["frames"][-1]["enteredAt"] is None


def test_after_a_gap_the_stack_is_incomplete_but_not_wrong(api):
    thread = kit.record(random_program(1), 4000, psb_period=128, overflows=[1000, 2500])
    trace = api.upload(kit.per_thread_bundle(thread))
    for index in sample(thread) + thread.gaps:
        stack = stack_at(trace, thread, index)
        assert stack["complete"] == (index < thread.gaps[0])
        assert found(stack) == expected(thread, index)[:max(stack["depth"], 1)], index


@pytest.mark.parametrize("seed", range(3))
def test_interrupts_stand_on_what_they_interrupted(api, seed):
    thread = kit.record(random_program(seed, link="kernel"), 3000, tid=0,
                        seed=seed, interrupts=0.05, handler="handler", psb_period=128, timed=True)
    trace = api.upload(kit.kernel_bundle(thread))
    for index in sample(thread, 100):
        stack = stack_at(trace, thread, index)
        assert found(stack) == expected(thread, index), index
        assert all(frame["handler"] == (frame["function"] == "handler")
                   for frame in stack["frames"])


def test_a_cpu_that_ran_on_unseen_starts_afresh(api):
    thread = kit.Thread(kit.kernel(), tid=0, stream=kit.Stream(timed=True))
    traced, starts = thread.stream, []
    for turn in range(40):
        thread.stream = traced
        starts.append(turn * 20)
        thread.run(20)
        thread.stream = kit.Stream()
        thread.run(turn % 7 + 1)
    thread.stream = traced
    trace = api.upload(kit.kernel_bundle(thread))
    for index in starts:
        assert not any(frame["handler"] for frame in stack_at(trace, thread, index)["frames"])


def test_unknown_stack_switches_do_not_pile_up(api):
    thread = kit.record(kit.assemble(TASKS), 3000, psb_period=128,
                        script=["second"] + ["resume_first", "resume_second"] * 1000)
    trace = api.upload(kit.per_thread_bundle(thread))
    for index in sample(thread, 20):
        stack = stack_at(trace, thread, index)
        assert stack["depth"] <= 3
        assert int(stack["frames"][0]["address"], 16) == thread.addresses[index]
