"""The server's own log shows that each tool sends what was asked for."""

import json
from collections import Counter, defaultdict

import pytest

PLAIN, TLS = "http://127.0.0.1:8400/", "https://127.0.0.1:8401/"
PLAIN_2, TLS_2 = "http://127.0.0.1:8402/", "https://127.0.0.1:8403/"
PYTHON = "http://127.0.0.1:8405/"
# It never closes a connection.
LASTING = "http://127.0.0.1:8406/"
TOOLS = ["wrk", "h2load"]
MIX = [{"path": "/a", "weight": 3}, {"path": "/b"}]


def counted(lines, result):
    return [line for line in lines if 0 <= line.time - result["started_at"] < result["seconds"]]


def without_content(result):
    assert all(answer.pop("content") for answer in result["answers"])
    return result["answers"]


@pytest.mark.parametrize("tool", TOOLS)
def test_the_mix_arrives_in_its_proportions(measure, log, tool):
    result = measure(LASTING, tool=tool, requests=MIX, expect="price")
    seen = Counter(line.request for line in log())
    assert seen["GET /a"] / seen.total() == pytest.approx(0.75, abs=0.02)
    assert 0 <= seen.total() - result["runs"][0]["requests"] < 40, "the server's own count, with the probes"
    sizes = {"statuses": [200], "least_bytes": 7, "most_bytes": 7}
    assert without_content(result) == [{"request": "GET /a"} | sizes, {"request": "GET /b"} | sizes]
    assert 100 < result["bytes_per_answer"] < 300


def test_each_request_keeps_its_own_method_headers_and_body_and_its_secrets(api, measure, log):
    order = {"path": "/b?hidden-query", "method": "POST", "headers": {"Token": "hidden-own"}, "body": "hidden-body"}
    result = measure(TLS, "-vvv", requests=[{"path": "/a"}, order], headers={"Token": "hidden-shared"}, rate=200)
    seen = {(line.request, line.token, line.length) for line in log()}
    assert seen == {("GET /a", "hidden-shared", ""), ("POST /b?hidden-query", "hidden-own", "11")}
    assert "hidden-" not in json.dumps(result) + api.sh("journalctl -o export --since -2min")


@pytest.mark.parametrize(
    ("tool", "url", "options"),
    [
        ("wrk", PLAIN, {}),
        ("wrk", PLAIN, {"keepalive": False}),
        ("h2load", PLAIN, {}),
        ("h2load", TLS_2, {"http_version": 2}),
    ],
)
def test_the_rate_is_held_and_the_span_leaves_out_the_warm_up(measure, log, tool, url, options):
    result = measure(url, tool=tool, rate=200.5, duration=2, warmup=1, **options)
    lines = log()
    assert len(counted(lines, result)) == pytest.approx(401, rel=0.08)
    assert result["requests_per_second"] == pytest.approx(200.5, rel=0.05)
    assert sum(line.time < result["started_at"] for line in lines) > 150


@pytest.mark.parametrize("tool", TOOLS)
def test_latency_counts_from_when_a_request_was_due(measure, tool):
    # A quarter of the requests fall due in a stall, though only one can be sent during it.
    result = measure(PYTHON + "stalls", tool=tool, rate=50, connections=1, duration=4)
    assert result["latency_ms"]["p90"] > 150


@pytest.mark.parametrize("tool", TOOLS)
def test_a_rate_that_cannot_be_held_is_said(send, tool):
    assert "rate of 100 " in send(PYTHON + "slow", tool=tool, rate=100, connections=2)["msg"]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("url", [PLAIN, TLS])
def test_the_end_of_a_run_counts_as_no_closed_connection(measure, tool, url):
    (run,) = measure(url, tool=tool, rate=100)["runs"]
    assert run["closed_connections"] == 0


@pytest.mark.parametrize("tool", TOOLS)
def test_short_connections_carry_one_request_each(measure, log, tool):
    result = measure(PLAIN, tool=tool, keepalive=False)
    lines = log()
    assert len({line.connection for line in lines}) == len(lines) >= result["runs"][0]["requests"] > 0


@pytest.mark.parametrize("url", [PLAIN_2, TLS_2])
def test_http2_is_spoken_and_outlasts_the_servers_limit_for_a_connection(measure, log, url):
    result = measure(url, http_version=2, requests=MIX, expect="price", connections=2, duration=2)
    lines = log()
    assert (result["tool"], {line.protocol for line in lines}) == ("h2load", {"HTTP/2.0"})
    assert max(Counter(line.connection for line in lines).values()) == 1000
    assert result["runs"][0]["requests"] > 2000


def test_the_probe_sends_a_large_request_over_http2(measure, log):
    options = {"method": "POST", "body": "x" * 100_000, "headers": {"Token": "t" * 300}, "expect": "made"}
    result = measure(TLS_2 + "orders", http_version=2, runs=0, accept=["visible_headers"], **options)
    assert without_content(result) == [
        {"request": "POST /orders", "statuses": [201], "least_bytes": 4, "most_bytes": 4}
    ]
    assert {(line.token, line.length) for line in log()} == {("t" * 300, "100000")}


@pytest.mark.parametrize("url", [PLAIN, TLS])
def test_a_server_without_http2_is_refused(send, url):
    assert "HTTP/2" in send(url, http_version=2)["msg"]


@pytest.mark.parametrize("tool", TOOLS)
def test_failures_within_the_budget_are_not_work(send, measure, log, tool):
    (run,) = measure(PLAIN + "flaky", tool=tool, max_error_percent=10)["runs"]
    statuses = Counter(line.status for line in log())
    assert 0 <= statuses[200] - run["requests"] < 40
    assert 0 <= statuses[500] - run["errors"]["status"] < 10
    assert "max_error_percent is 1." in send(PLAIN + "flaky", tool=tool, max_error_percent=1)["msg"]


@pytest.mark.parametrize(
    ("tool", "url", "options"),
    [
        ("wrk", PLAIN, {}),
        ("wrk", PLAIN, {"keepalive": False}),
        ("wrk", PLAIN, {"rate": 400}),
        ("wrk", TLS, {"rate": 400}),
        ("h2load", PLAIN, {}),
        ("h2load", PLAIN, {"keepalive": False}),
        ("h2load", PLAIN, {"rate": 400}),
        ("h2load", PLAIN_2, {"http_version": 2}),
    ],
)
def test_slices_count_what_the_server_saw_and_leave_its_gaps_silent(api, measure, log, tool, url, options):
    start = float(api.sh("date +%s.%N")) + 4
    timetable = {"start_at": start, "period": 0.5, "settle": 0.1, "seconds": 0.25, "count": 10}
    result = measure(url, tool=tool, slices=timetable, requests=MIX, warmup=5, **options)
    by_slice = defaultdict(list)
    for line in log():
        by_slice[(line.time - start + 0.01) // 0.5].append(line)
    assert len(result["slices"]) == 10
    kept = [(one, by_slice[index], start + index * 0.5) for index, one in enumerate(result["slices"]) if one]
    assert [line for dummy, lines, begin in kept for line in lines if line.time > begin + 0.42] == []
    seen = sum(0.1 <= line.time - begin < 0.35 for dummy, lines, begin in kept for line in lines)
    assert seen > 0
    assert (
        sum(one["requests"] for one, dummy, dummy in kept)
        == result["runs"][0]["requests"]
        == pytest.approx(seen, rel=0.05)
    )
    connections = [{line.connection for line in lines} for dummy, lines, dummy in kept]
    assert sum(map(len, connections)) == len(set().union(*connections)), "each slice has its own"
