"""Random programs compute under the translator what they do alone, and their traces are exact.

TRACEDEPOT_TEST_ROUNDS=100 runs a hundred times as many.
"""

import os
import random
import subprocess

import pytest

from kit.emulated import Run, single_step, symbol
from kit.forms import FORMS, generate, take_states

ROUNDS = int(os.environ.get("TRACEDEPOT_TEST_ROUNDS", 1))
FLAGS = [[], ["--psb-period=256"], ["--psb-period=256", "--no-tsc"]]


def check(api, folder, seed, names, count, *arguments):
    program = generate(folder, seed, names, count)
    subprocess.run([program], check=True, timeout=60)
    alone = take_states(folder)
    run = Run(program, *arguments, backend="translator",
              flags=["--no-source", *random.Random(seed).choice(FLAGS)])
    recorded = take_states(folder)
    for number, (got, wanted) in enumerate(zip(recorded, alone)):
        wrong = {name: (got.get(name), word) for name, word in wanted.items()
                 if got.get(name) != word}
        assert not wrong, f"state {number} of {program}, at {wanted['rip']}: {wrong}"
    assert (run.result.returncode, len(recorded)) == (0, len(alone)), run.result.stderr

    trace = run.upload(api)
    assert (trace["errors"], trace["warnings"]) == (0, []), (trace["warnings"], trace.errors()[:3])
    if all(FORMS[name].can_be_stepped for name in names):
        hail = range(symbol("hail", program), symbol("hail_end", program))
        decoded, stepped = ([address for address in addresses if address not in hail]
                            for addresses in (trace.addresses(), single_step(program)))
        same = len(os.path.commonprefix([decoded, stepped]))
        near = slice(max(same - 3, 0), same + 3)
        assert list(map(hex, decoded[near])) == list(map(hex, stepped[near])), program


@pytest.mark.parametrize("number", range(ROUNDS))
@pytest.mark.parametrize("name", FORMS)
def test_each_form(api, tmp_path, name, number):
    check(api, tmp_path, f"{name} {number}", [name], 50)


def test_a_psb_just_after_a_jump_to_the_top_of_memory(api, tmp_path):
    check(api, tmp_path, "faults 8", ["faults"], 50)


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
@pytest.mark.parametrize("arguments", [[], ["hail"]], ids=["calm", "with signals"])
def test_mixtures_of_forms(api, tmp_path, arguments, seed):
    chance = random.Random(f"{seed} {arguments}")
    names = chance.sample(list(FORMS), chance.randint(1, 12))
    check(api, tmp_path, seed, names, 80, *arguments)
