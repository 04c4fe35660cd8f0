"""Traces that the release misread: its indexes serve, but never wrongly without saying so."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

import kit
from kit import released
from kit.client import expect

pytestmark = pytest.mark.local_folder

MISREAD = "misread/45ccaa7"


def by_name(daemon):
    return {record["name"]: kit.Trace(daemon.api, record)
            for record in daemon.api.json("/v1/traces")["traces"]}


def open_catalog(folder):
    return contextlib.closing(sqlite3.connect(folder / "data/catalog.sqlite", timeout=60))


def put_off_jobs(folder):
    """They stay in the queue, as behind many others. The catalog must be the release's."""
    with open_catalog(folder) as catalog, catalog:
        catalog.execute("INSERT INTO jobs (trace, priority, tries, available_at_ms)"
                        " SELECT trace, 1, 6, 1 << 60 FROM traces")


def test_an_outdated_index_says_so_and_refuses_what_it_would_get_wrong(tmp_path):
    answers = released.unpack(tmp_path, MISREAD)
    with released.serving(tmp_path, answers, rebuilds=False) as daemon:
        traces = {name: trace.refresh() for name, trace in by_name(daemon).items()}
        for trace in traces.values():
            assert (trace["state"], trace["revision"]) == ("ready", 1)
            assert "outdated-index" in trace.warnings()
        assert len(traces["plain"].addresses()) == 300
        assert "outdated index" in traces["eretu"].json("/profile")["caveat"]
        assert traces["dump"].json("/events")["events"]
        for reply in (traces["eretu"].get("/threads/main/instructions"),
                      traces["swapped"].get("/threads/100/instructions"),
                      traces["dump"].get("/events", instance="second")):
            assert "earlier version" in expect(reply, 409).json()["detail"]


def test_the_revision_rises_where_numbers_may_have_changed(tmp_path):
    answers = released.unpack(tmp_path, MISREAD)
    with released.serving(tmp_path, answers) as daemon:
        traces = {name: trace.refresh() for name, trace in by_name(daemon).items()}
        assert {name: trace["revision"] for name, trace in traces.items()} == {
            "plain": 1, "dump": 1, "eretu": 2, "swapped": 2, "per-cpu": 2}
        assert not any("outdated-index" in trace.warnings() for trace in traces.values())
        assert [row["instructions"] for row in traces["swapped"].threads().values()] == [700, 900]
        expect(traces["eretu"].get("/threads/main/instructions", revision=1), 409)
        expect(traces["plain"].get("/threads/main/instructions", revision=1), 200)


def test_a_question_hastens_the_rebuild_and_waits_if_it_must(tmp_path):
    answers = released.unpack(tmp_path, MISREAD)
    put_off_jobs(tmp_path)
    with (released.serving(tmp_path, answers) as daemon, open_catalog(tmp_path) as catalog,
          ThreadPoolExecutor() as pool):
        traces = by_name(daemon)

        def hastened():
            return {name for name, in catalog.execute(
                "SELECT name FROM traces JOIN jobs USING (trace) WHERE priority = 0")}

        assert len(traces["plain"].addresses()) == 300
        assert hastened() == {"plain"}
        page = pool.submit(traces["eretu"].page)
        events = pool.submit(traces["dump"].json, "/events", instance="second")
        kit.wait_until(lambda: hastened() == {"plain", "eretu", "dump"}, "the hastened jobs")
        with catalog:
            catalog.execute("UPDATE jobs SET available_at_ms = 0")
        expect(daemon.api.post(traces["per-cpu"].path + "/reindex"), 200)  # wakes the indexer
        assert len(page.result()["instructions"]) == 2
        assert events.result()["events"][0]["name"] == "tick"
