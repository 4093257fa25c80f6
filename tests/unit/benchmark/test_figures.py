"""Several clients' answers and the server's counters as one result."""

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils import _sample


def answer(sender, started=101, tool_seconds=1, p99=3):
    return {
        "__benchmark_sender": sender,
        "previewed": False,
        "tool": "wrk",
        "load": {},
        "requests_per_second": 1000,
        "latency_ms": {"p50": 1, "p90": 2, "p99": p99},
        "runs": [{"requests": 10_000}],
        "started_at": started,
        "seconds": 10,
        "host_usage": {"user_seconds": 3, "kernel_seconds": 1, "idle_seconds": 16},
        "tool_usage": {"user_seconds": tool_seconds, "kernel_seconds": 0, "threads": 1},
    }


def sample(*sent, kernel=1, tracked=0, profiler=None):
    idle = {"idle_seconds": 0, "tracking_limit": 100, "tracking_drops": 0}
    calls = {
        "before": {"counters": {"clock": 100, "user_seconds": 0, "kernel_seconds": 0, "tracked": 0, **idle}},
        "after": {"counters": {"clock": 120, "user_seconds": 3, "kernel_seconds": kernel, "tracked": tracked, **idle}},
        "sent": sent,
        "profiler": profiler or {"skipped": True},
        "collected": {},
    }
    return _sample.sample(calls, "api")


def test_rates_add_up_and_the_worst_latency_counts():
    result = sample(answer("a"), answer("b", p99=9))
    assert (result["requests_per_second"], result["latency_ms"]["p99"], result["warnings"]) == (2000, 9, [])
    assert result["server_cpu"] == {"microseconds_per_request": 200, "kernel_percent": 25}


def test_the_tools_own_time_is_not_the_servers():
    result = sample(answer("api"))
    assert (result["server_cpu"]["microseconds_per_request"], result["warnings"]) == (300, [_sample.ON_THE_SERVER])


def test_warnings():
    assert "on a was short of CPU" in sample(answer("a", tool_seconds=9))["warnings"][0]
    assert sample(answer("a"), kernel=0.1)["warnings"] == [_sample.LITTLE_KERNEL_TIME]


@pytest.mark.parametrize(
    ("other", "tracked", "cause"),
    [
        (answer("b", started=106), 0, "together for only 50%"),
        (answer("b", started=50), 0, "The clock of b differs"),
        ({"__benchmark_sender": "b", "msg": "No route."}, 0, "On b: No route."),
        ({"__benchmark_sender": "b", "msg": "Timed out."}, 100, "conntrack table of api"),
    ],
)
def test_an_invalid_run_has_its_reason_and_no_figure(other, tracked, cause):
    (problem,) = sample(answer("a"), other, tracked=tracked).values()
    assert cause in problem


def test_a_failed_or_late_profile_leaves_the_figures():
    late = {"stacks": {}, "started_at": 200, "seconds": 10}
    for profiler, cause in ((late, "same time"), ({"msg": "No perf."}, "No perf.")):
        result = sample(answer("a"), profiler=profiler)
        assert result["requests_per_second"] == 1000
        assert cause in result["profile"]["problem"]


def test_clients_as_people_type_them():
    for typed in (["a", "b"], "a,b", "a, b, a", "['a', 'b']"):
        assert _sample.clients_of(typed, ["a", "b"]) == ["a", "b"]
    with pytest.raises(Refusal, match="no host of the inventory"):
        _sample.clients_of("c", ["a"])
