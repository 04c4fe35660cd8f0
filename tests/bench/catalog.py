"""Fills a catalog with made-up traces, far faster than uploads would. They have no files.

Their terms follow store/catalog/terms.h and outcomes.c. What the daemon then lists is checked
against them.
"""

import collections
import contextlib
import hashlib
import itertools
import json
import random
import sqlite3
import subprocess
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kit import services

SHELF_TRACES = 64
PAGE_COLUMNS = 128
# All are on one page of functions, which every trace has in full.
FUNCTIONS = {"main": 1, "on_even": 300, "on_odd": 301, "on_rare": 500, "never": 501, "last": 767}
LIBRARIES = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2"]
FAILURES = 500
COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


def packed(number: int, width: int) -> str:
    return "".join(chr(ord("0") + (number >> 6 * place & 63)) for place in reversed(range(width)))


@dataclass
class Trace:
    number: int
    id: str
    name: str
    tags: dict
    modules: list
    functions: list
    day: int
    signature: int  # 0 if it passed

    @property
    def labels(self):
        return "\n".join([self.id, self.name, *map(":".join, self.tags.items())])

    @property
    def outcome(self) -> str:
        return "failed" if self.signature else "passed"

    @property
    def run(self) -> str:
        keys = (zlib.crc32(each.encode())
                for each in (self.tags["branch"], self.tags["commit"], self.name))
        text = "".join(map(packed, (self.day, *keys), (3, 5, 7, 8)))
        return f"s{text}{packed(self.signature, 8)}" if self.signature else f"p{text}"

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
        yield "outcome", self.outcome, ""
        yield "run", "", self.run
        if self.signature:
            yield "signature", f"{self.signature:012x}", ""
        for key, value in self.tags.items():
            yield from (("key", key, ""), ("tag", f"{key}\n{value}", ""))
        for name in self.modules:
            yield from (("module", name, ""), ("module", f"/usr/lib/{name}", ""))


def invent(count):
    """Even and odd traces differ in every filter, so that common ones can exclude each other."""
    chance, today = random.Random(0), int(time.time() // 86400)
    for number in range(SHELF_TRACES, SHELF_TRACES + count):
        kinds = ["odd" if number % 2 else "even"] + ["rare"] * (number % 20_000 == 100)
        tags = {"branch": "main", "commit": chance.randbytes(20).hex(), "job": str(number // 10),
                "host": f"runner-{chance.randrange(40)}", "kind": kinds[-1]}
        test = chance.randrange(FAILURES)
        yield Trace(number, chance.randbytes(8).hex(), f"ledger_test_{test}", tags,
                    LIBRARIES + [f"lib{kind}.so" for kind in kinds],
                    ["main", "last"] + [f"on_{kind}" for kind in kinds],
                    today - 60 + 60 * number // count, 0 if number % 3 else 1 + test)


def signed(number):
    return number - (number >> 63 << 64)


def shelf_rows(shelf: int, traces: list[Trace], model: dict) -> Iterator[tuple[str, list]]:
    terms, slots = [], collections.defaultdict(dict)
    for trace in traces:
        for kind, term, text in trace.terms():
            terms.append((trace.number, kind, term))
            slots[kind, term, shelf][trace.number % SHELF_TRACES] = text
    yield "traces", [tuple((model | {"trace": each.number, "id": each.id, "name": each.name,
                                     "exit_status": int(bool(each.signature))}).values())
                     for each in traces]
    yield "tags", [(each.number, *tag) for each in traces for tag in each.tags.items()]
    yield "findings", [(each.number, 0, each.signature, "check", "refund", "a check failed",
                        "test_refund", "/src/ledger_test.c", 41, 1)
                       for each in traces if each.signature]
    yield "blobs", [(each.id * 3 + f"{part:016}", 1 << 20, 1 << 20)
                    for each in traces for part in range(3)]
    yield "terms", terms
    yield "shelves", [(*key, signed(sum(1 << slot for slot in texts)))
                      for key, texts in slots.items()]
    yield "shelf_texts", [(*key, "\t".join(texts.values()) + "\t")
                          for key, texts in slots.items() if any(texts.values())]


def all_rows(traces: list[Trace], model: dict) -> Iterator[tuple[str, list]]:
    """Tables, each with some of its rows. `model` has the columns of a real trace."""
    yield "functions", [(signed(int(hashlib.sha256(name.encode()).hexdigest()[:16], 16)), number)
                        for name, number in FUNCTIONS.items()]
    for shelf, group in itertools.groupby(traces, lambda each: each.number // SHELF_TRACES):
        yield from (each for each in shelf_rows(shelf, list(group), model) if each[1])


def clearing(traces: list[Trace]) -> str:
    return ("DELETE FROM terms; DELETE FROM shelves; DELETE FROM shelf_texts;"
            "DELETE FROM functions;"
            f"UPDATE counters SET value = {traces[-1].number} WHERE name = 'traces';")


def fill_sqlite(path: Path, traces: list[Trace]) -> None:
    """Replaces the one trace that the catalog holds with `traces`, which borrow its other facts."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        model, = db.execute("SELECT * FROM traces")
        db.executescript("PRAGMA cache_size = -500000;" + clearing(traces))
        for table, rows in all_rows(traces, dict(model)):
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def copy_cell(value: object) -> str:
    return "\\N" if value is None else str(value).translate(COPY_ESCAPES)


def fill_postgres(url: str, traces: list[Trace]) -> None:
    """The same."""
    (model,), = services.psql(url, "SELECT row_to_json(traces) FROM traces")
    with subprocess.Popen([Path(services.INITDB).resolve().with_name("psql"), "-Xq1f-",
                           "-vON_ERROR_STOP=1", url], stdin=subprocess.PIPE, text=True) as psql:
        # A replica checks no foreign keys.
        print("SET session_replication_role = replica;", clearing(traces), file=psql.stdin)
        for table, rows in all_rows(traces, json.loads(model)):
            print(f"COPY {table} FROM STDIN;", *("\t".join(map(copy_cell, row)) for row in rows),
                  "\\.", sep="\n", file=psql.stdin)
        print("ANALYZE;", file=psql.stdin)
    assert psql.returncode == 0
