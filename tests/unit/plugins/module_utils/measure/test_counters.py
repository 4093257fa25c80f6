"""Selectors, pages and the growth of counters."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.module_utils._measure.counters import page, selector
from plugins.module_utils._measure.counters.catalogue import Catalogue
from plugins.module_utils._measure.counters.growth import RESET, Counters, Growth, Metrics
from plugins.module_utils._measure.counters.page import Series
from plugins.module_utils._measure.counters.selector import Matcher, Selector
from tests.support.refusals import refused

PAGE = """\
# HELP http_requests_total Requests, "all" of them {really}.
# TYPE http_requests_total counter
http_requests_total{code="200",path="/"} 100
http_requests_total{code="503",path="/"} 2
http_requests_total_created{code="200",path="/"} 1.7e+09
# TYPE app_failures_total counter
http_request_duration_seconds_bucket{le="0.1"} 90
http_request_duration_seconds_bucket{le="+Inf"} 102
http_request_duration_seconds_count 102
http_client_requests_total 7
promhttp_metric_handler_requests_total{code="200"} 3
process_start_time_seconds 1700000000.5
"""
STUB_STATUS = (
    "Active connections: 2 \nserver accepts handled requests\n 14 14 1234 \nReading: 0 Writing: 1 Waiting: 1 \n"
)
TYPED = {
    "requests": "http_requests_total",
    "errors": 'http_requests_total{code=~"5.."}',
    "latency": "http_request_duration_seconds",
}
texts = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('"\\\n{},= '), min_size=1, max_size=8)
names = st.from_regex(r"[a-z_][a-z0-9_]{0,6}", fullmatch=True)


def grown(*pages, typed=None):
    counters = Counters(Metrics.of(TYPED if typed is None else typed))
    return [counters.take(page.samples(one)) for one in pages][1:]


def escaped(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@given(names | texts, st.dictionaries(names | texts, texts, max_size=3), st.floats(allow_nan=False), st.data())
def test_a_sample_is_read_however_it_is_spaced_quoted_and_ended(name, labels, value, data):
    def gap():
        return data.draw(st.sampled_from(["", " ", "\t "]))

    def word(text):
        return text if text.isascii() and text.isidentifier() else escaped(text)

    inner = [f"{word(label)}{gap()}={gap()}{escaped(its)}" for label, its in labels.items()]
    outer, inner = (name, inner) if word(name) == name else ("", [escaped(name), *inner])
    braces = f"{{{gap()}{f',{gap()}'.join(inner)}{data.draw(st.sampled_from(['', ',']))}}}" if inner else ""
    ending = data.draw(st.sampled_from(["", "\n", "\r\n", " 1395066363000\n", ' # {trace_id="a"} 0.5\n# EOF\n']))
    line = f"\n{gap()}{outer}{gap()}{braces} {gap()}{value}{ending}"
    assert list(page.samples(line)) == [(Series(name, tuple(sorted(labels.items()))), value)]


@given(st.text(max_size=60))
def test_any_other_text_gives_samples_or_a_message(text):
    try:
        assert all(series.name for series, dummy in page.samples(text))
    except HostError as error:
        assert "text format" in str(error)


@pytest.mark.parametrize("text", ["<html>token=secret</html>", '{"requests": 5}', "requests5", 'a{b="c} 1', "a 1x"])
def test_a_page_of_another_kind_is_refused_and_not_quoted(text):
    with pytest.raises(HostError) as caught:
        list(page.samples(text))
    assert text not in str(caught.value)


def test_only_the_metrics_that_are_named_are_read():
    found = list(page.samples(PAGE + "broken line here\n", ["http_requests_total"]))
    assert [(series.name, value) for series, value in found] == [
        ("http_requests_total", 100),
        ("http_requests_total", 2),
    ]


@pytest.mark.parametrize("text", [STUB_STATUS, STUB_STATUS.replace("\n", "\r\n"), STUB_STATUS.strip()])
def test_stub_status_gives_the_requests_and_not_the_connections(text):
    assert grown(text, text.replace("1234", "1300"), typed={}) == [Growth(66)]


@given(names | texts, st.lists(st.tuples(names | texts, st.sampled_from(["=", "!="]), texts), max_size=3))
def test_a_selector_is_written_as_it_is_read_whatever_its_values_hold(name, matchers):
    one = Selector(name, tuple(Matcher(*each) for each in matchers))
    assert selector.parse(str(one)) == one


@given(st.text("ab_{}\",=~! '`\\([", max_size=14))
def test_any_text_is_a_selector_or_is_refused(text):
    try:
        one = selector.parse(text)
    except Refusal:
        return
    assert selector.parse(str(one)) == one


@pytest.mark.parametrize(
    "typed",
    [
        'a{code=~"5.."}',
        " a { code =~ '5..', } \n",
        "a{code=~`5\\d\\d`}",
        'a{code=~"5\\d\\d"}',
        '{__name__="a",code!~"[1-4].*|5000",code!=""}',
    ],
)
def test_a_selector_as_people_type_it_matches_whole_values(typed):
    one = selector.parse(typed)
    assert (one.name, [one.matches({"code": code}) for code in ("503", "200", "5000")]) == ("a", [True, False, False])
    assert not one.matches({})


@pytest.mark.parametrize(
    "typed",
    ["sum(a)", "rate(a[5m])", "a{code=5}", 'a{code=~"("}', '{code="5"}', "a + b", 'a{b="c"} or d{e="f"}', "a{b}"],
)
def test_anything_but_a_selector_of_one_metric_is_refused(typed):
    with refused(naming=["hotpath_errors_metric", typed]):
        Metrics.of({"errors": typed})


def test_series_that_match_are_summed_and_a_new_one_counts_from_zero():
    later = PAGE.replace("} 100", "} 150").replace("} 90", "} 130").replace("} 102", "} 155")
    later += 'http_requests_total{code="500",path="/"} 3\n'
    assert grown(PAGE, later) == [Growth(53, 3, {"100": 40, "inf": 53})]


def test_a_histogram_in_milliseconds_is_told_by_its_name():
    text = 'a 1\nwait_milliseconds_bucket{le="25"} 1\n'
    assert grown(text, text, typed={"requests": "a", "latency": "wait_milliseconds_bucket"})[0].buckets == {"25": 0}


@pytest.mark.parametrize(
    "later",
    [
        PAGE.replace("} 2\n", "} 1\n").replace("} 100", "} 900"),
        PAGE.replace("1700000000.5", "1700000090").replace("} 100", "} 900"),
    ],
    ids=["one series", "the process"],
)
def test_a_reset_is_seen_though_the_sum_has_grown(later):
    assert grown(PAGE, later) == [Growth(problem=RESET)]


def test_a_series_that_goes_and_returns_spoils_both_readings_and_no_later_one():
    without = PAGE.replace('http_requests_total{code="503",path="/"} 2\n', "")
    assert [bool(one.problem) for one in grown(PAGE, without, without, PAGE, PAGE)] == [True, False, True, False]


@pytest.mark.parametrize("later", ["", PAGE.replace("} 100", "} NaN"), PAGE.replace("} 100", "} +Inf")])
def test_a_page_without_usable_counts_never_gives_any(later):
    assert [(one.requests, bool(one.problem)) for one in grown(PAGE, later, PAGE)] == [(0, True)] * 2


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 50)), min_size=2, max_size=6))
def test_no_reading_gives_a_count_below_zero_and_the_good_ones_add_up(readings):
    pages = ["".join(f'a{{worker="{name}"}} {count}\n' for name, count in one.items()) for one in readings]
    growths = grown(*pages, typed={"requests": "a"})
    assert all(one.requests >= 0 and math.isfinite(one.requests) for one in growths)
    if not (total := Growth.total(growths)).problem:
        assert total.requests == sum(readings[-1].values()) - sum(readings[0].values())


def catalogue():
    return Catalogue((series for series, dummy in page.samples(PAGE)), page.types(PAGE))


def test_the_counters_that_look_right_are_listed_and_can_be_used_as_they_stand():
    offered = str(catalogue().asking())
    assert [typed for role, typed in TYPED.items() if f"hotpath_{role}_metric: {typed}" not in offered] == []
    assert "client" not in offered
    assert "promhttp" not in offered
    catalogue().require(Metrics.of(TYPED))


@pytest.mark.parametrize(
    "errors", ['http_requests_total{code="418"}', "app_failures_total", 'app_failures_total{kind="a"}']
)
def test_errors_may_have_no_series_yet(errors):
    catalogue().require(Metrics.of({**TYPED, "errors": errors}))
    assert grown(PAGE, PAGE, typed={**TYPED, "errors": errors})[0].problem == ""


@pytest.mark.parametrize(
    ("role", "typed", "named"),
    [
        ("errors", 'http_requests_total{status=~"5.."}', ["no label status", "code, path"]),
        ("errors", "http_errors_total", ["no such metric", 'http_requests_total{code=~"5.."}']),
        ("requests", 'http_requests_total{path="/api"}', ["matches no series", "path has: /"]),
        ("latency", "http_requests_total", ["no such histogram", "http_request_duration_seconds"]),
    ],
)
def test_a_slip_in_a_selector_does_not_turn_a_guard_off(role, typed, named):
    with refused(naming=[f"hotpath_{role}_metric", *named]):
        catalogue().require(Metrics.of({**TYPED, role: typed}))
