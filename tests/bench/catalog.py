"""Fills a catalog with made-up traces, far faster than uploads would. They have no files.

Their terms follow store/catalog/terms.h. What the daemon then lists is checked against them.
"""

import collections
import contextlib
import hashlib
import itertools
import random
import sqlite3
from dataclasses import dataclass

SHELF_TRACES = 64
PAGE_COLUMNS = 128
# All are on one page of functions, which every trace has in full.
FUNCTIONS = {"main": 1, "on_even": 300, "on_odd": 301, "on_rare": 500, "never": 501, "last": 767}
LIBRARIES = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2"]


@dataclass
class Trace:
    number: int
    id: str
    name: str
    tags: dict
    modules: list
    functions: list

    @property
    def labels(self):
        return "\n".join([self.id, self.name, *map(":".join, self.tags.items())])

    def matches(self, tag=None, module=None, function=None, q=""):
        return ((not tag or tag in map(":".join, self.tags.items())) and q in self.labels
                and module in [None, *self.modules] and function in [None, *self.functions])

    def terms(self):
        """Each one's kind, term and text."""
        page = [0] * PAGE_COLUMNS
        for name in self.functions:
            page[FUNCTIONS[name] // 6] |= 1 << FUNCTIONS[name] % 6
        yield "functions", "0", "".join(chr(ord("0") + column) for column in page)
        yield "labels", "", self.labels
        yield "state", "ready", ""
        for key, value in self.tags.items():
            yield from (("key", key, ""), ("tag", f"{key}\n{value}", ""))
        for name in self.modules:
            yield from (("module", name, ""), ("module", f"/usr/lib/{name}", ""))


def invent(count):
    """Even and odd traces differ in every filter, so that common ones can exclude each other."""
    chance = random.Random(0)
    for number in range(SHELF_TRACES, SHELF_TRACES + count):
        kinds = ["odd" if number % 2 else "even"] + ["rare"] * (number % 20_000 == 100)
        tags = {"branch": "main", "commit": chance.randbytes(20).hex(), "job": str(number // 10),
                "host": f"runner-{chance.randrange(40)}", "kind": kinds[-1]}
        yield Trace(number, chance.randbytes(8).hex(), f"ledger_test_{chance.randrange(500)}", tags,
                    LIBRARIES + [f"lib{kind}.so" for kind in kinds],
                    ["main", "last"] + [f"on_{kind}" for kind in kinds])


def insert(db, table, rows):
    db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def signed(number):
    return number - (number >> 63 << 64)


def add_shelf(db, shelf, traces, model):
    terms, slots = [], collections.defaultdict(dict)
    for trace in traces:
        for kind, term, text in trace.terms():
            terms.append((trace.number, kind, term))
            slots[kind, term, shelf][trace.number % SHELF_TRACES] = text
    insert(db, "traces", [(each.number, each.id, each.name, *model[3:]) for each in traces])
    insert(db, "tags", [(each.number, *tag) for each in traces for tag in each.tags.items()])
    insert(db, "blobs", [(each.id * 3 + f"{part:016}", 1 << 20) for each in traces
                         for part in range(3)])
    insert(db, "terms", terms)
    insert(db, "shelves", [(*key, signed(sum(1 << slot for slot in texts)))
                           for key, texts in slots.items()])
    insert(db, "shelf_texts", [(*key, "\t".join(texts.values()) + "\t")
                               for key, texts in slots.items() if any(texts.values())])


def fill(path, traces):
    """Replaces the one trace that the catalog holds with `traces`, which borrow its other facts."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        model, = db.execute("SELECT * FROM traces")
        for table in "terms", "shelves", "shelf_texts", "functions":
            db.execute(f"DELETE FROM {table}")
        insert(db, "functions", [
            (signed(int(hashlib.sha256(name.encode()).hexdigest()[:16], 16)), number)
            for name, number in FUNCTIONS.items()])
        for shelf, group in itertools.groupby(traces, lambda each: each.number // SHELF_TRACES):
            add_shelf(db, shelf, list(group), model)
        db.execute("UPDATE counters SET value = ? WHERE name = 'traces'", [traces[-1].number])
