"""What wrk, h2load and a command report, and when that may stand as a figure."""

import json
import math
import signal
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._measure.load import command, h2load, histogram, result, wrk
from plugins.module_utils._measure.load.mix import Mix
from plugins.module_utils._measure.load.process import Ended
from plugins.module_utils._measure.load.run import NO_ERRORS, Habits, InvalidRun, Load, Spent, Tally, Window

LOAD = Load(Mix(), connections=10, threads=1, timeout=5, rate=None, keepalive=True, http2=False, max_error_percent=0)
RUN = Window(100, 0, 2, exact=False)
SLICE = Window(100, 0.5, 1, exact=True)
SPENT = Spent(100, 103, 0, 0)
GOOD = Tally(100, 2, 1000, {}, 1000, NO_ERRORS)
RESULT = {"requests": 50, "seconds": 2, "latency_ms": {"p99": 9}}


def judge(tally, probed=NO_ERRORS, **changes):
    load = replace(LOAD, **changes)
    result.require_few_errors([tally], load, probed)
    result.require_work([tally], load)
    return tally


def wrk_output(**changes):
    figures = {"ready_at": 100.01, "microseconds": 2e6, "answers": 5000, "bytes": 10**6, "hung": 0}
    figures |= {"latencies": [[250, 50], [1500, 40], [1_200_000, 10]]}
    figures |= dict.fromkeys(["connect", "closed", "status", "timeout", "calls", "counted", "redirects", "slow"], 0)
    return "Running 2s test\nhotpath-figures " + json.dumps(figures | changes)


def h2load_tally(lines, window=RUN):
    return h2load.parse_log([f"{start}\t{status}\t{taken}\n" for start, status, taken in lines], window, 5)


def latency(tally):
    """A histogram has steps of 1%, and whole microseconds."""
    return pytest.approx(histogram.percentiles_ms(tally.latencies), rel=0.011)


def command_tally(result):
    return command.parse(json.dumps(result).encode(), SPENT)


def test_wrks_figures_are_in_seconds_and_milliseconds():
    tally = judge(wrk.parse(wrk_output(), LOAD, RUN))
    assert (tally.requests, tally.seconds, latency(tally)) == (5000, 2, {"p50": 0.25, "p90": 1.5, "p99": 1200})


@given(
    st.dictionaries(
        st.sampled_from(["connect", "status", "timeout", "hung"]), st.integers(1, 10**9), min_size=1, max_size=1
    )
)
def test_a_single_failed_request_makes_a_run_invalid(errors):
    with pytest.raises(InvalidRun, match=str(max(errors.values()))):
        judge(wrk.parse(wrk_output(**errors), LOAD, RUN))


@given(st.integers(0, 5000), st.booleans())
def test_a_slice_of_wrk_counts_the_good_share_of_what_followed_the_settling(bad, asks_twice):
    calls = 10_000 if asks_twice else 5000
    output = wrk_output(status=bad, calls=calls + LOAD.connections, counted=calls * 0.6)
    tally = wrk.parse(output, LOAD, SLICE)
    assert (tally.started_at, tally.seconds, tally.requests) == (100.5, 1, round((5000 - bad) * 0.6))


def test_at_a_rate_the_latency_is_the_hooks_and_not_wrks():
    tally = wrk.parse(wrk_output(latencies=[[70_000, 2], [1000, 98]], counted=100), replace(LOAD, rate=100), SLICE)
    assert (tally.requests, latency(tally)) == (100, {"p50": 1, "p90": 1, "p99": 70})


@given(st.text() | st.integers(0, len(wrk_output()) - 1).map(lambda end: wrk_output()[:end]))
def test_output_without_figures_is_an_error(text):
    with pytest.raises(InvalidRun):
        wrk.parse(text, LOAD, RUN)


@given(st.lists(st.integers(1, 5_000_000), min_size=1))
def test_h2loads_percentiles_are_nearest_ranks(values):
    expected = {f"p{share}": sorted(values)[math.ceil(len(values) * share / 100) - 1] / 1000 for share in (50, 90, 99)}
    tally = judge(h2load_tally((10**8, 200, one) for one in values))
    assert (tally.requests, latency(tally)) == (len(values), expected)


def test_a_request_that_a_slice_of_h2load_leaves_waiting_counts_for_the_latency_and_not_for_the_rate():
    tally = h2load_tally([(101_000_000, 200, 1000), (101_480_000, 200, 500_000), (101_600_000, 200, 9)], SLICE)
    assert (tally.requests, latency(tally)) == (1, {"p50": 1, "p90": 500, "p99": 500})


@given(st.lists(st.dictionaries(st.integers(1, 10**9), st.integers(1, 1000), max_size=8), min_size=1, max_size=4))
def test_histograms_merge_through_their_text(parts):
    everything = sorted(value for one in parts for value, count in one.items() for dummy in range(count))
    merged = histogram.read(*map(histogram.text_of, parts))
    assert merged.total() == len(everything)
    if everything:
        assert histogram.percentiles_ms(merged)["p99"] == everything[math.ceil(len(everything) * 99 / 100) - 1] / 1000


@given(st.lists(st.tuples(st.integers(10**8, 102 * 10**6), st.sampled_from([200, 302, 500]), st.integers(1, 10**6))))
def test_a_slice_of_h2load_counts_good_answers_inside_it_and_failures_anywhere(lines):
    tally = h2load_tally(lines, SLICE)
    statuses = [status for dummy, status, dummy in lines]
    assert tally.requests == sum(status == 200 and 100.5e6 <= start + taken < 101.5e6 for start, status, taken in lines)
    assert (tally.errors["redirect"], tally.errors["status"]) == (statuses.count(302), statuses.count(500))


@given(st.text().filter(lambda text: "\n" not in text and text.count("\t") != 2))
def test_only_the_last_line_of_the_log_may_be_broken(text):
    assert h2load.parse_log(["100000000\t200\t5\n", text], RUN, 5).requests == 1
    with pytest.raises(InvalidRun):
        h2load.parse_log([text + "\n"], RUN, 5)


@pytest.mark.parametrize(
    ("lines", "errors"),
    [
        ([(200, 1), (-1, 1)], {"connection": 1}),
        ([(200, 1), (200, 5_000_001)], {"timeout": 1}),
        ([(200, 1), (301, 1)], {"redirect": 1}),
        ([(200, 1), (404, 1), (600, 1)], {"status": 2}),
        ([], {}),
    ],
)
def test_h2loads_rate_for_a_failed_run_is_not_believed(lines, errors):
    tally = h2load_tally((10**8, *line) for line in lines)
    assert result.errors_of([tally], LOAD) == NO_ERRORS | errors
    with pytest.raises(InvalidRun):
        judge(tally)


def test_the_error_budget_is_a_share_of_all_requests():
    tally = wrk.parse(wrk_output(status=100), LOAD, RUN)
    assert judge(tally, max_error_percent=2).requests == 4900
    with pytest.raises(InvalidRun, match=r"2%.*max_error_percent.*1\.9"):
        judge(tally, max_error_percent=1.9)


@pytest.mark.parametrize(("kind", "budget"), [("timeout", 0), ("redirect", 50)])
def test_what_only_the_probe_saw_makes_a_run_invalid(kind, budget):
    assert judge(GOOD, max_error_percent=budget) == GOOD
    with pytest.raises(InvalidRun):
        judge(GOOD, NO_ERRORS | {kind: 1}, max_error_percent=budget)


@pytest.mark.parametrize(
    ("closed", "changes", "failed"),
    [
        (10, {}, 0),
        (11, {}, 11),
        (1000, {"habits": Habits(hangs_up=True)}, 0),
        (1200, {"habits": Habits(hangs_up=True)}, 200),
        (1000, {"rate": 2}, 0),
    ],
)
def test_closed_connections_are_failures_only_beyond_the_usual(closed, changes, failed):
    assert result.errors_of([replace(GOOD, closed=closed)], replace(LOAD, **changes))["connection"] == failed


def test_a_few_unanswered_requests_leave_the_run_valid_and_count_as_failed():
    assert result.failures_of([judge(replace(GOOD, closed=8))], LOAD) == 8
    assert result.failures_of([replace(GOOD, closed=1000)], replace(LOAD, habits=Habits(hangs_up=True))) == 0


def test_a_rate_that_was_not_held_is_named():
    assert judge(GOOD, rate=520) == GOOD
    with pytest.raises(InvalidRun, match=r"530.*500\.0"):
        judge(GOOD, rate=530)


def test_a_wrk_that_its_stop_signal_killed_was_still_starting():
    with pytest.raises(InvalidRun, match="still starting"):
        wrk._read(Ended(SPENT, -signal.SIGINT, "wrk"), LOAD, SLICE)


def test_a_commands_missing_figures_are_filled_in():
    tally = command_tally(RESULT)
    assert (tally.started_at, latency(tally), tally.bytes_read) == (101, {"p50": 9, "p90": 9, "p99": 9}, None)
    more = {"latency_ms": {"p90": 4, "p99": 9}, "started_at": 100.5, "bytes_per_answer": 2, "failed": 1, "own": "key"}
    tally = command_tally(RESULT | more)
    assert (tally.started_at, histogram.percentiles_ms(tally.latencies)["p50"], tally.bytes_read) == (100.5, 4, 100)
    assert tally.errors == NO_ERRORS | {"connection": 1}
    with pytest.raises(InvalidRun):
        judge(tally)


@given(
    st.sampled_from(["requests", "failed", "seconds", "started_at", "bytes_per_answer", "latency_ms"]),
    st.booleans() | st.text() | st.lists(st.integers()) | st.integers(max_value=-1) | st.just(math.nan) | st.just(1e99),
)
def test_a_commands_bad_figure_is_named(key, value):
    with pytest.raises(InvalidRun, match=f"needs {key}"):
        command_tally(RESULT | {key: value})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seconds": 2000}, "2000.*seconds"),
        ({"seconds": 0}, " 0 .*seconds"),
        ({"started_at": 100_500}, "started_at"),
        ({"latency_ms": {"p50": 10, "p99": 9}}, "latency_ms.p50"),
        ({"latency_ms": {"p50": 1}}, "latency_ms.p99"),
    ],
)
def test_a_commands_impossible_figure_is_refused(change, cause):
    with pytest.raises(InvalidRun, match=cause):
        command_tally(RESULT | change)


@given(st.binary() | st.just(b"[" * 10**6))
def test_other_bytes_are_no_result(data):
    with pytest.raises(InvalidRun):
        command.parse(data, SPENT)
