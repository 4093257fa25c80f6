"""From a host's readings, or Prometheus' samples, to the figures of a period; and when the hosts flip."""

import itertools
import json
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError
from plugins.module_utils._measure.counters.growth import RESET, Growth, Metrics
from plugins.module_utils._measure.counters.page import Series
from plugins.plugin_utils._sources.live import scrapes
from plugins.plugin_utils._sources.live.schedule import Schedule
from plugins.plugin_utils._sources.live.track import Track
from plugins.plugin_utils._sources.traffic import FlipCost, Pace, Slot, Station, Tally, Timetable, Traffic
from tests.support.live_fleet import tally

METRICS = Metrics.of({"requests": "requests", "errors": "errors"})
REQUESTS, ERRORS = Series("requests"), Series("errors")


def reading(at, growth=None):
    """The host uses half a CPU, four fifths of it in user space."""
    cpu = f"{at} 2 cpu 0 0 0 {at * 100:.0f} 0 0 0 0 container usage_usec {at * 5e5:.0f} user_usec {at * 4e5:.0f}"
    return json.dumps({"at": at, "cpu": cpu, **({"growth": asdict(growth)} if growth else {})})


def track(*lines, flips=()):
    one = Track()
    one.take(lines, [json.dumps({"flip": [began, done], "on": on}) for began, done, on in flips])
    return one


def test_a_period_has_only_its_own_readings_and_none_of_our_requests():
    checks = [json.dumps({"at": at, "fault": ""}) for at in (2, 3, 7)]
    found = track(
        reading(0, Growth(1)), reading(1, Growth(900)), *checks, reading(5, Growth(403, 4)), reading(7, Growth(900))
    )
    counted = found.tally(0.9, 5.2)
    assert (counted.rate, counted.failing, counted.user, counted.kernel) == (100, 0.01, 0.4, 0.1)
    assert counted.figures.server_cpu.microseconds_per_request == pytest.approx(5000 / 0.99)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([reading(1, Growth(problem=RESET)), reading(5, Growth(400))], "went down"),
        ([reading(1, Growth(1)), reading(3, Growth(problem="Status 503.")), reading(5, Growth(400))], "503"),
        ([reading(1, Growth(1)), reading(6, Growth(400))], "stale"),
        ([], "stale"),
    ],
)
def test_a_bad_or_late_reading_gives_no_figure(lines, cause):
    with pytest.raises(HostError, match=cause):
        track(*lines).tally(0.9, 5.2)


def test_a_line_that_is_half_written_is_read_next_time_and_a_message_is_skipped():
    whole = reading(5, Growth(401))
    found = track(reading(1, Growth(1)), "Traceback (most recent call last):", whole[:40])
    found.take([whole], [])
    assert (found.lines, found.tally(0, 6).rate) == (3, 100)


@pytest.mark.parametrize(
    ("flips", "sides"),
    [
        ([], [False]),
        ([(0.1, 0.5, True), (6, 6.2, False)], [True]),
        ([(0.1, 1.5, True)], []),
        ([(0.1, 0.5, True), (3, 3.1, False), (3.5, 3.6, True)], []),
    ],
)
def test_a_period_counts_only_for_the_side_that_the_host_had_throughout(flips, sides):
    def had(side):
        try:
            track(flips=flips).require_side(side, 1, 5.9)
        except HostError:
            return False
        return True

    assert list(filter(had, (False, True))) == sides


def test_cpu_time_is_taken_at_the_moments_of_the_scrapes():
    found = track(*map(reading, range(12)))
    found.marks = scrapes.marks({REQUESTS: [(at + 0.3, 100 * at) for at in range(0, 16, 2)]}, METRICS, 2)
    assert found.tally(1, 20) == Tally(8, Growth(800), 0.4, 0.1)


def test_a_series_of_another_target_is_interpolated_and_waited_for():
    samples = {REQUESTS: [(at, 100 * at) for at in range(6)], ERRORS: [(at - 0.5, 10 * at) for at in range(5)]}
    assert scrapes.marks(samples, METRICS, 1)[1:] == [(at, Growth(100, 10)) for at in (1, 2, 3)]


def test_one_that_is_first_scraped_after_the_requests_does_not_count_from_zero():
    samples = {REQUESTS: [(at, 100 * at) for at in range(4)], ERRORS: [(at + 0.5, 900) for at in range(4)]}
    assert Growth.total(growth for dummy, growth in scrapes.marks(samples, METRICS, 1)) == Growth(200, 0)


@pytest.mark.parametrize(
    "errors",
    [[(0, 5), (1, 5)], [(0, 5), (1, 5), (4, 5), (5, 5)], [(at - 0.5, 50 if at < 3 else 1) for at in range(7)]],
    ids=["it ends", "it has a gap", "it is reset"],
)
def test_a_series_that_fails_spoils_the_count(errors):
    marks = scrapes.marks({REQUESTS: [(at, 100 * at) for at in range(6)], ERRORS: errors}, METRICS, 1)
    assert Growth.total(growth for dummy, growth in marks).problem


def test_percentiles_are_estimated_as_prometheus_does_and_slow_requests_are_only_the_certain_ones():
    found = Tally(1, Growth(100, 0, {"inf": 100, "10": 40, "20": 90, "40": 98}))
    assert (found.percentile_ms(50), found.percentile_ms(99)) == (12, 40)
    assert [found.slower_than(limit) for limit in (10, 15, 50)] == [60, 10, 0]


traffics = st.builds(
    Traffic,
    st.builds(tally, st.floats(5, 50_000)),
    st.just([]),
    scrape_seconds=st.sampled_from([0, 1, 15, 60]),
    read_seconds=st.floats(0, 1),
    read_cpu_seconds=st.floats(0, 0.1),
)


@given(traffics, st.floats(0.001, 0.5))
def test_a_period_has_enough_requests_and_scrapes_and_keeps_our_work_under_one_percent(traffic, flip):
    pace = Pace.of([traffic] * 4, 0.5, flips=[FlipCost(flip, flip)])
    counted = pace.seconds - pace.settle - pace.lead + 0.06
    assert counted >= max(300 / traffic.usual.rate, 4 * traffic.scrape_seconds)
    assert (0.75 * flip + pace.looks * (0.025 + traffic.read_cpu_seconds)) / pace.seconds < 0.01


@given(traffics, st.lists(st.booleans(), min_size=1, max_size=4), st.floats(0, 1), st.integers(0, 12))
def test_orders_never_overlap_between_the_sides_nor_reach_far_and_cover_the_next_period(traffic, lots, doubt, look):
    pace = Pace.of([traffic] * 2, 0.5, flips=[FlipCost()])
    slots = [Slot(number, half, ["ab"[lot != half]]) for number, lot in enumerate(lots) for half in (0, 1)]
    stations = dict.fromkeys("ab", Station(traffic, {"errors": ""}, None))
    schedule = Schedule(Timetable(stations, slots, pace, None), doubt)
    spans = {host: schedule.orders(host, look, 0).spans for host in "ab"}
    for (dummy, end), (begin, dummy) in itertools.pairwise(sorted(spans["a"] + spans["b"])):
        assert begin - end >= pace.gap + doubt - 1e-6
    assert all(end <= schedule.moment_of(look + 3) for its in spans.values() for dummy, end in its)
    if look < len(slots) * pace.looks:
        since, until = schedule.counted(look + 1)
        (host,) = slots[look // pace.looks].changed
        assert any(begin < since and until < end for begin, end in spans[host])
        assert sum(since <= at <= until for at in schedule.for_recorder(host)["readings"]) >= 2
