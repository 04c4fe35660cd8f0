"""A perf pipe has no length, so its end is told from its records."""

import kit
from kit.perf import ROUND, PerfData, of_thread, record


def test_a_pipe_that_stops_within_a_round_of_packets_is_refused(api, bundle):
    perf = of_thread(bundle.thread)
    perf.records.append(record(ROUND))
    perf.packets(bytes(64), bundle.thread.tid)
    whole = perf.pipe()
    assert not api.upload(perf.tar(whole)).warnings()
    after_packets = whole[:-8]
    after_their_report = after_packets[:-len(perf.records[-1])]
    for cut in after_packets, after_their_report:
        assert "cut short" in kit.problem(api.post("/v1/traces", cut), 422)["detail"]


def test_other_records_after_the_last_round_are_a_warning(api, bundle):
    perf = of_thread(bundle.thread)
    perf.records.append(record(ROUND))
    perf.name(bundle.thread, "renamed")
    assert list(api.upload(perf.tar(perf.pipe()[:-8])).warnings()) == ["truncated"]


def test_a_snapshot_may_follow_the_last_round(api, bundle):
    perf = PerfData(snapshot=True)
    perf.start(bundle.thread)
    perf.records.append(record(ROUND))
    perf.packets(bytes(64), bundle.thread.tid)
    assert "truncated" not in api.upload(perf.tar(perf.pipe()[:-8])).warnings()
