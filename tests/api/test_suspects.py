"""Which line an explanation blames."""

import random
import re
import subprocess

import pytest

from kit import run_command
from kit.emulated import Run

# A harness of no known kind. `{name}` marks where a case may edit it.
SHOP = """#include <stdio.h>
#include <stdlib.h>
#define BULK {bulk}
#define KEPT __attribute__((noipa))
static int failures, orders, stock = 1000;
#define EXPECT(x) ((x) ? 0 : (failures++, printf("not ok: %s\\n", #x)))
KEPT void count_order(int quantity)
{{
    {count}
    {take}
}}
KEPT int is_bulk(int quantity)
{{
    return quantity >= BULK;
}}
KEPT int postage(int quantity)
{{
    if ({free})
        return 0;
    return {postage};
}}
KEPT int price(int quantity)
{{
    count_order(quantity);
    if (is_bulk(quantity))
        return quantity * 9;
    return quantity * {each};
}}
KEPT void shuffle(void)
{{
    for (int place = atoi(getenv("SEED") ?: "0"); place; place--)
        if (place % 3)
            orders++;
}}
KEPT void idle(long rounds)
{{
    while (rounds--)
        is_bulk(0);
}}
int main(void)
{{
    int early = postage(2);
    idle({idle});
    for (int quantity = 1; quantity < 9; quantity++)
        EXPECT(price(quantity) == quantity * 10);
    shuffle();
    EXPECT(postage(50) == 0);
    EXPECT(price(9 + !!getenv("MORE")) == 90 + 10 * !!getenv("MORE"));
    EXPECT(stock == 955);
    EXPECT(early == 4);
    return failures;
}}
"""
GOOD = dict(bulk="10", count="orders++;", take="stock -= quantity;", free="quantity >= 50",
            postage="4", each="10", idle="3")
HARMLESS = dict(count="orders += 2;", free="quantity > 49", each="5 * 2")


def record(api, folder, flags="-O2", options=(), env=None, name="shop.c", text=SHOP, **edits):
    folder.mkdir()
    (folder / name).write_text(text.format(**GOOD | edits))
    subprocess.run(["cc", "-g", flags, name, "-o", "shop"], cwd=folder, check=True)
    return Run(folder / "shop", flags=options, backend="translator", cwd=folder,
               env=env or {}).upload(api)


def explain(api, tmp_path, edits, common=None, **how):
    common = common or {}
    good = record(api, tmp_path / "good", **how, **common)
    bad = record(api, tmp_path / "bad", **how, **common | edits)
    return bad.json("/explanation", against=good.id)


def text_at(suspect):
    return suspect["source"]["lines"][suspect["line"] - suspect["source"]["firstLine"]].strip()


def reasons(suspect):
    return [reason["code"] for reason in suspect["reasons"]]


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
@pytest.mark.parametrize("fault, function, text", [
    (dict(free="quantity > 50"), "postage", "if (quantity > 50)"),
    (dict(each="11"), "price", "return quantity * 11;"),
    (dict(bulk="9"), "BULK", "#define BULK 9"),
], ids=["condition", "value", "macro"])
def test_the_faulty_edit_comes_before_harmless_ones(api, tmp_path, flags, fault, function, text):
    first = explain(api, tmp_path, HARMLESS | fault, flags=flags)["suspects"][0]
    assert (first["function"], text_at(first), reasons(first)[0]) == (function, text, "changed")


def test_a_deleted_statement_is_blamed_where_it_stood(api, tmp_path):
    first = explain(api, tmp_path, dict(take=""))["suspects"][0]
    assert (first["function"], reasons(first)[0]) == ("count_order", "deleted")


def test_comments_and_moved_lines_are_no_change(api, tmp_path):
    chance = random.Random(1)
    padded = {name: f"{text} /* {name} */" + "\n" * chance.randrange(3)
              for name, text in GOOD.items() if name != "bulk"}
    suspects = explain(api, tmp_path, padded | dict(postage="5"))["suspects"]
    assert [text_at(each) for each in suspects if "changed" in reasons(each)] == ["return 5;"]


def test_one_build_is_blamed_where_it_first_parts_and_not_for_noise(api, tmp_path):
    good = [record(api, tmp_path / "a", env={"SEED": "20"})]
    program = tmp_path / "a/shop"
    second, bad = (Run(program, backend="translator", cwd=program.parent, env=env).upload(api)
                   for env in ({"SEED": "21"}, {"SEED": "8", "MORE": "1"}))
    good.append(second)
    first = bad.json("/explanation", against=[each.id for each in good])["suspects"][0]
    assert text_at(first) == "if (is_bulk(quantity))" and reasons(first)[0] == "diverged"


def test_without_a_baseline_a_new_path_is_blamed(start_daemon, tmp_path):
    explanation = record(start_daemon().api, tmp_path / "a", env={"MORE": "1"}).json("/explanation")
    assert explanation["suspects"][0]["function"] == "price"
    assert "no-baseline" in [note["code"] for note in explanation["notes"]]


def test_a_long_run_is_aligned_near_its_failure(api, tmp_path):
    explanation = explain(api, tmp_path, dict(free="quantity > 50"), dict(idle="3000000"))
    assert text_at(explanation["suspects"][0]) == "if (quantity > 50)"
    assert "not-aligned" not in [note["code"] for note in explanation["notes"]]


def test_a_change_long_before_the_failure_is_still_a_suspect(api, tmp_path):
    suspects = explain(api, tmp_path, dict(postage="5"), dict(idle="3000000"))["suspects"]
    assert "return 5;" in [text_at(each) for each in suspects[:3]]


def test_without_source_the_calls_are_still_compared(api, tmp_path):
    explanation = explain(api, tmp_path, dict(free="\nquantity > 50"), options=["--no-source"])
    assert "postage" in [each["function"] for each in explanation["suspects"][:3]]
    assert "no-source" in [note["code"] for note in explanation["notes"]]


def test_a_renamed_file_is_compared_with_its_former_self(api, tmp_path):
    first = explain(api, tmp_path, HARMLESS | dict(each="11", name="store.c"))["suspects"][0]
    assert (text_at(first), reasons(first)[0]) == ("return quantity * 11;", "changed")
    assert first["edit"]["former"] == ["    return quantity * 10;"]


def test_a_local_constant_is_one_suspect_under_its_functions_name(api, tmp_path):
    text = SHOP.replace("    count_order(quantity);\n", """    static const int each = {each};
    count_order(quantity);
""").replace("quantity * {each}", "quantity * each")
    suspects = explain(api, tmp_path, dict(each="11"), dict(text=text))["suspects"]
    assert [each["function"] for each in suspects if "changed" in reasons(each)] == ["price"]


METHODS = """#include <assert.h>
struct Till {{
    __attribute__((noipa)) static int total(int n) {{
        return n * {each};
    }}
    static int unused() {{
        return {postage};
    }}
}};
int main() {{ assert(Till::total(2) + {idle} == 23); }}
"""


def test_a_change_is_not_blamed_through_the_method_next_to_it(api, tmp_path):
    explanation = explain(api, tmp_path, dict(postage="5", idle="4"),
                          dict(text=METHODS, name="shop.cc"))
    assert "return 5;" not in [text_at(each) for each in explanation["suspects"]]


def test_a_stripped_suspect_has_its_offset(api, daemon, tmp_path):
    trace = record(api, tmp_path / "a", flags="-s", env={"MORE": "1"})
    first = trace.json("/explanation")["suspects"][0]
    frame = trace.json(f"/threads/{first['tid']}/stack", at=first["index"])["frames"][0]
    text = run_command("explain", trace.id, "--server", daemon.url).stdout
    assert re.search(r"^Suspect 1: (.*)", text, re.M)[1] == f"shop+{frame['moduleAddress']}"
