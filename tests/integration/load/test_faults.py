"""Servers that close connections, and tools that do not end."""

from collections import Counter

import pytest

from plugins.module_utils._measure.load import histogram

NGINX, PYTHON = "http://127.0.0.1:8400/", "http://127.0.0.1:8405/"


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        *(("wrk", path) for path in ("ends-at-close", "announces", "silent", "now-and-then")),
        *(("h2load", path) for path in ("announces", "now-and-then")),
    ],
)
def test_a_healthy_server_that_closes_connections_gives_a_valid_run(measure, tool, path):
    (run,) = measure(PYTHON + path, tool=tool, duration=2)["runs"]
    assert (run["requests"] > 0, sum(run["errors"].values())) == (True, 0)
    assert run["closed_connections"] > 0 or path == "announces"


@pytest.mark.parametrize("options", [{"tool": "wrk"}, {"tool": "h2load"}, {"rate": 200}])
def test_requests_that_queue_behind_our_own_connections_at_the_end_are_not_hung(measure, options):
    (run,) = measure("http://127.0.0.1:8407/announces", connections=16, timeout=2, **options)["runs"]
    assert (run["requests"] > 0, run["errors"]["timeout"]) == (True, 0)


@pytest.mark.parametrize("connections", [16, 128])
def test_at_a_rate_no_request_waits_for_one_of_our_idle_connections(measure, connections):
    (run,) = measure("http://127.0.0.1:8407/announces", connections=connections, rate=100, duration=2)["runs"]
    assert (run["requests"], run["failed"], run["closed_connections"]) == (pytest.approx(200, abs=4), 0, 0)
    # An idle connection would hold the only worker until its next request is due.
    assert run["latency_ms"]["p90"] < 1000 * connections / 100 / 4


def test_h2load_is_refused_for_answers_that_it_cannot_read(send):
    assert "auto" in send(PYTHON + "ends-at-close", tool="h2load")["msg"]


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_a_server_that_drops_requests_does_not(send, tool):
    assert "connections failed" in send(PYTHON + "drops", tool=tool)["msg"]


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_requests_that_are_rarely_closed_unanswered_count_as_failed(measure, tool):
    (run,) = measure(PYTHON + "drops-rarely", tool=tool, duration=2)["runs"]
    assert 100 * run["failed"] / run["requests"] == pytest.approx(0.8, abs=0.2)


@pytest.mark.parametrize("options", [{"tool": "wrk"}, {"tool": "h2load"}, {"rate": 800, "max_error_percent": 0}])
def test_connections_that_hang_are_timeouts_although_the_run_ends_first(send, options):
    assert "4 requests timed out" in send(PYTHON + "hangs-half", connections=8, timeout=2, **options)["msg"]


@pytest.mark.parametrize("options", [{"tool": "wrk"}, {"tool": "h2load"}, {"rate": 200}])
def test_a_stall_over_the_end_of_a_slice_shows_in_full(api, measure, options):
    start = float(api.sh("date +%s.%N")) + 4
    timetable = {"start_at": start, "period": 2, "settle": 0.1, "seconds": 1, "count": 1}
    (only,) = measure(f"{PYTHON}stalls-at/{start + 1.07}", slices=timetable, **options)["slices"]
    assert max(histogram.read(only["latency_histogram"])) == pytest.approx(500_000, rel=0.15)


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_rare_pauses_add_no_samples_that_no_request_had(measure, tool):
    """One request in 400 takes 400 ms. wrk by itself reports a p99 of nearly that."""
    result = measure(PYTHON + "pauses", tool=tool, duration=3)
    latencies = histogram.read(result["latency_histogram"])
    assert 0 <= latencies.total() - result["runs"][0]["requests"] <= 4
    assert (result["latency_ms"]["p99"] < 200, max(latencies) > 390_000) == (True, True)


@pytest.mark.parametrize("tool", ["wrk", "h2load"])
def test_every_connection_is_opened_whatever_the_threads(measure, log, tool):
    measure("http://127.0.0.1:8406/", tool=tool, connections=7, threads=4)
    assert sum(count > 30 for count in Counter(line.connection for line in log()).values()) == 7


def test_a_large_body_that_is_half_sent_at_the_end_is_no_timeout(measure):
    options = {"method": "POST", "body": "x" * 100_000, "connections": 16, "tool": "wrk", "timeout": 1}
    assert measure("http://127.0.0.1:8402/orders", **options)["runs"][0]["failed"] == 0


@pytest.fixture
def wrap(api):
    """Runs a line of shell beside the real tool, whose process number is $$."""

    def install(tool, beside):
        api.write(f"/usr/local/bin/{tool}", f'#!/bin/sh\n({beside}) &\nexec /usr/bin/{tool} "$@"\n')
        api.sh(f"chmod +x /usr/local/bin/{tool}")

    yield install
    api.sh("rm -f /usr/local/bin/wrk /usr/local/bin/h2load")


def running(api, tool):
    return api.sh(f"pgrep -x {tool} || true")


def test_an_h2load_that_is_too_old_is_named(api, wrap, send):
    wrap("h2load", "true")
    api.sh("sed -i 's/h2load /&--not-in-this-release /' /usr/local/bin/h2load")
    assert "h2load 1.36" in send(NGINX, tool="h2load")["msg"]


def test_a_wrk_that_hangs_is_killed(api, wrap, send):
    wrap("wrk", "sleep 0.5; kill -STOP $$")
    assert "in time" in send(NGINX, tool="wrk", timeout=1)["msg"]
    assert running(api, "wrk") == ""


def test_the_load_ends_even_if_the_module_is_killed(api, wrap, send):
    # h2load has no end of its own.
    wrap("h2load", "sleep 0.5; kill -KILL $PPID")
    assert send(NGINX, tool="h2load", rate=50)["failed"]
    api.sh("timeout 60 sh -c 'while pgrep -x h2load; do sleep 1; done' || true")
    assert running(api, "h2load") == ""
