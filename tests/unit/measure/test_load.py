"""The request, the two tools' output, and the counters."""

import json
import math
import re
import socket
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._measure.load import benchmark, counters, h2load, tools, wrk
from plugins.module_utils._measure.load.benchmark import load_of
from plugins.module_utils._measure.load.run import InvalidRun, require_valid

KINDS = ["connection", "status", "timeout"]
OPTIONS = {"duration": 1, "warmup": 0, "runs": 1, "connections": 1, "threads": 1, "timeout": 1, "startup_timeout": 0}
OPTIONS |= {"url": "https://[::1]:8443/a?b=c", "method": "GET", "headers": {}, "body": None}


def request(**options):
    return load_of(OPTIONS | options).request


def wrk_output(requests=5000, **errors):
    figures = {"microseconds": 2_000_000, "requests": requests, "p50": 250, "p90": 1500, "p99": 1_200_000}
    return "Running 2s test\nhotpath-figures " + json.dumps({**figures, "errors": dict.fromkeys(KINDS, 0) | errors})


def h2load_tally(microseconds, errored=0, redirects=0, bad=0, missing=0, unclassed=0):
    done = len(microseconds) + missing
    output = (
        f"requests: 9 total, 9 started, {done} done, {done} succeeded, {errored + bad + unclassed} failed, "
        f"{errored} errored, 0 timeout\n"
        f"status codes: {done} 2xx, {redirects} 3xx, 0 4xx, {bad} 5xx\n"
    )
    return h2load.parse(output, [f"1700000000000000\t200\t{value}\n" for value in microseconds], 2, 5)


def test_wrks_figures_are_in_seconds_and_milliseconds():
    tally = wrk.parse(wrk_output())
    require_valid(tally)
    assert (tally.requests, tally.seconds, tally.latency_ms) == (5000, 2, {"p50": 0.25, "p90": 1.5, "p99": 1200})


@given(st.dictionaries(st.sampled_from(KINDS), st.integers(1, 10**9), min_size=1), st.integers(0, 10**9))
def test_a_single_failed_request_makes_a_run_invalid(errors, requests):
    with pytest.raises(InvalidRun, match=str(max(errors.values()))):
        require_valid(wrk.parse(wrk_output(requests, **errors)))


@given(st.text() | st.just(wrk_output(0)) | st.integers(0, len(wrk_output()) - 1).map(lambda end: wrk_output()[:end]))
def test_output_without_completed_requests_is_no_figure(text):
    with pytest.raises(InvalidRun):
        require_valid(wrk.parse(text))
    with pytest.raises(InvalidRun):
        h2load.parse(text, [], 1, 1)


@given(st.lists(st.integers(1, 5_000_000), min_size=1))
def test_h2loads_percentiles_are_nearest_ranks(values):
    expected = {f"p{share}": sorted(values)[math.ceil(len(values) * share / 100) - 1] / 1000 for share in (50, 90, 99)}
    tally = h2load_tally(values)
    require_valid(tally)
    assert (tally.requests, tally.latency_ms) == (len(values), expected)


@pytest.mark.parametrize(
    ("values", "fault", "cause"),
    [
        ([1], {"errored": 3}, "3 requests or connections failed"),
        ([1], {"redirects": 1}, "1 answers were redirects"),
        ([1], {"bad": 1}, "status of 400 or more"),
        ([1], {"unclassed": 2, "errored": 1}, "2 answers had a status of 400 or more"),
        ([1], {"missing": 1}, "log lacks requests"),
        ([5_000_001], {}, "1 requests timed out"),
        ([], {}, "no request completed"),
    ],
)
def test_h2loads_rate_for_a_failed_run_is_not_believed(values, fault, cause):
    with pytest.raises(InvalidRun, match=cause):
        require_valid(h2load_tally(values, **fault))


def test_a_frozen_service_makes_a_run_invalid_though_wrk_saw_nothing(monkeypatch):
    def unaware(*_):
        time.sleep(1.3)
        return wrk.parse(wrk_output())

    monkeypatch.setitem(tools.RUNNERS, "wrk", unaware)
    monkeypatch.setattr(counters, "read", lambda _: counters.Counters(0, 0, 0, 0, 0, 0, 0))
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        load = load_of(OPTIONS | {"url": f"http://127.0.0.1:{frozen.getsockname()[1]}/"})
        with pytest.raises(InvalidRun, match="requests timed out"):
            benchmark._valid_run(None, "wrk", load, 1)


@given(st.text(min_size=1))
def test_a_body_stays_text_in_the_lua_script(body):
    (escapes,) = re.findall(r'^wrk\.body = "((?:\\\d{3})*)"$', wrk.script(request(body=body)), re.MULTILINE)
    assert bytes(map(int, escapes.split("\\")[1:])).decode() == body


def test_a_request_as_people_write_it():
    made = request(method=" post", headers={"host": "api", "X-Version": 2, "Token": "abc\r\n"}, body={"a": [1]})
    assert (made.method, made.target, made.body) == ("POST", "/a?b=c", b'{"a": [1]}')
    assert made.headers == {"Host": "api", "X-Version": "2", "Token": "abc", "Content-Type": "application/json"}
    assert made.without_secrets() == {
        "method": "POST",
        "url": "https://[::1]:8443/a",
        "headers": ["Content-Type", "Host", "Token", "X-Version"],
        "body_bytes": 10,
    }


@pytest.mark.parametrize(
    "change",
    [
        {"url": url}
        for url in ("api:8080", "--help", "http://", "http://a/?secret b", "http://a:x/", "http://u:secret@a")
    ]
    + [{"headers": one} for one in ({"A": "secret\nB: c"}, {"A: secret": ""}, {"a": 1, "A": 2}, {"Content-Length": 1})]
    + [{"duration": 0}, {"runs": None}, {"method": "HEAD"}, {"body": "secret" * 2**21}],
    ids=lambda change: repr(change)[:40],
)
def test_bad_options_are_refused_without_their_secrets(change):
    with pytest.raises(Refusal) as refusal:
        request(**change)
    assert "secret" not in str(refusal.value)


def test_interrupts_are_kernel_time_and_stolen_time_is_nobodys():
    assert counters.cpu_seconds("cpu  100 100 300 1000 100 50 50 900 0 0\ncpu0 1", 100) == pytest.approx((2, 4, 11))


@given(st.permutations(["entries", "drop", "early_drop", "invalid"]), st.lists(st.integers(0, 2**32), max_size=4))
def test_drops_are_found_by_column_name(names, counts):
    rows = [" ".join(f"{count if 'drop' in name else 7:08x}" for name in names) for count in counts]
    assert counters.drops("\n".join([" ".join(names), *rows])) == 2 * sum(counts)


@pytest.mark.parametrize(
    ("tracked", "limit", "drops", "full"),
    [(0, 0, 0, False), (1000, 1000, 0, True), (700, 1000, 0, False), (700, 1000, 5, True), (10, 1000, 5, False)],
)
def test_when_the_conntrack_table_counts_as_full(tracked, limit, drops, full):
    before = counters.Counters(0, 0, 0, 0, 0, limit, 0)
    assert counters.usage(before, replace(before, tracked=tracked, tracking_drops=drops)).conntrack_full is full


class Programs:
    """A host on which nothing can be run."""

    def __init__(self, *names):
        self.has = names.__contains__


def test_a_missing_tool_is_named_and_needs_leave():
    assert tools.provide(Programs("h2load", "wrk"), "auto", False, False) == ("wrk", None)
    assert tools.provide(Programs("h2load", "apt-get"), "auto", True, False) == ("h2load", None)
    assert tools.provide(Programs("dnf"), "auto", True, True) == ("h2load", "nghttp2")
    with pytest.raises(Refusal, match=r"no wrk and no h2load\. Install the package wrk .*hotpath_allow_install"):
        tools.provide(Programs("apt-get"), "auto", False, False)
    with pytest.raises(Refusal, match="No package is known"):
        tools.provide(Programs("dnf"), "wrk", True, False)


@given(st.lists(st.integers(0, 10**12), min_size=7, max_size=10), st.none() | st.integers(1, 10**6))
def test_each_tick_counts_once_and_a_host_without_conntrack_has_zeros(ticks, tracked):
    tracking = [f"{tracked}\n", "2000000\n", f"entries drop\n0 {tracked:08x}\n"] if tracked else [""] * 3
    read = counters.parse(1.5, 100, [f"cpu  {' '.join(map(str, ticks))}\ncpu0 1 1 1 1 1 1 1\n", *tracking])
    assert read.user_seconds + read.kernel_seconds + read.idle_seconds == pytest.approx(sum(ticks[:7]) / 100)
    assert (read.tracked, read.tracking_drops, bool(read.tracking_limit)) == (tracked or 0, tracked or 0, bool(tracked))
