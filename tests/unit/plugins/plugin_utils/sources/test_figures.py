"""Several clients' answers and the server's counters as one result."""

from dataclasses import replace

import pytest

from plugins.module_utils._core.cpu_time import Reading
from plugins.module_utils._measure.load.counters import Counters
from plugins.plugin_utils._sources.clock import Clock
from plugins.plugin_utils._sources.synthetic.calls import LoadSettings
from plugins.plugin_utils._sources.synthetic.measurement import LITTLE_KERNEL_TIME, ON_THE_SERVER, Measurement
from tests.support.tunings import PROFILE


def answer(started=101, tool_seconds=1, p99=3, slow=3):
    return {
        "tool": "wrk",
        "load": {},
        "requests_per_second": 1000,
        "latency_histogram": f"1000:50 2000:{50 - slow} {1000 * p99}:{slow}",
        "runs": [{"requests": 10_000, "failed": 0}],
        "started_at": started,
        "seconds": 10,
        "host_usage": {"user_seconds": 3, "kernel_seconds": 1, "idle_seconds": 16, "conntrack_full": False},
        "tool_usage": {"user_seconds": tool_seconds, "kernel_seconds": 0, "threads": 1},
    }


def recorded(kernel=1):
    """The server's CPU time. Outside the load's ten seconds, Ansible's calls keep both CPUs busy."""
    rows = [(95, 0, 0), (101, 12, 0), (111, 15, 17 - kernel), (120, 33, 17 - kernel)]
    return [Reading(at, 2, user, idle, 0) for at, user, idle in rows]


def result(cpu=None, tracked=0, profile=None, problems=(), check_mode=False, clocks=(), **sent):
    readings = [Counters(recorded()[0], 0, 100, 0), Counters(recorded()[-1], tracked, 100, 0)]
    measured = Measurement(
        LoadSettings("api", list(sent), {}), [], sent, readings, profile, list(problems), load_seconds=10
    )
    measured.cpu, measured.clocks = cpu or recorded(), dict(clocks)
    return measured.published(check_mode)


def test_rates_add_up_and_the_latencies_are_merged():
    assert result(a=answer(), b=answer(p99=9, slow=1))["latency_ms"]["p99"] == 3
    found = result(a=answer(), b=answer(p99=9))
    assert (found["requests_per_second"], found["latency_ms"]["p99"], found["warnings"]) == (2000, 9, [])
    assert found["server_cpu"] == {"microseconds_per_request": 200, "kernel_percent": 25}
    assert [run["client"] for run in found["runs"]] == ["a", "b"]


def test_the_servers_cpu_time_is_that_of_the_loads_own_seconds():
    """All that the counters saw would be 3,400 µs for each of 1,000 requests a second, which two CPUs cannot give."""
    assert result(a=answer())["server_cpu"] == {"microseconds_per_request": 400, "kernel_percent": 25}


def test_the_hosts_clocks_need_not_agree():
    late = [replace(one, at=one.at + 500) for one in recorded()]
    found = result(a=answer(), b=answer(started=50), cpu=late, clocks={"b": Clock(-51), "api": Clock(500)})
    assert found == result(a=answer(), b=answer())
    assert found["requests_per_second"] == 2000


def test_the_tools_own_time_is_not_the_servers():
    found = result(api=answer())
    assert (found["server_cpu"]["microseconds_per_request"], found["warnings"]) == (300, [ON_THE_SERVER])


def test_warnings():
    assert "on a was short of CPU" in result(a=answer(tool_seconds=9))["warnings"][0]
    assert result(a=answer(), cpu=recorded(kernel=0.1))["warnings"] == [LITTLE_KERNEL_TIME]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"b": answer(started=106)}, "together for only 50%"),
        ({"b": answer(started=50)}, "together for only 0%"),
        ({"cpu": recorded()[:2]}, "the CPU time of api could not be read"),
        ({"problems": ["On b: No route."]}, "On b: No route."),
        ({"problems": ["On b: No route."], "check_mode": True}, "On b: No route."),
        ({"problems": ["On b: Timed out."], "tracked": 100}, "conntrack table of api"),
    ],
)
def test_an_invalid_run_has_its_reason_and_no_figure(given, cause):
    (problem,) = result(a=answer(), **given).values()
    assert cause in problem


def test_a_failed_or_late_profile_leaves_the_figures():
    assert result(a=answer(), profile=PROFILE | {"started_at": 101, "seconds": 10})["profile"] == PROFILE
    late = PROFILE | {"started_at": 200, "seconds": 10}
    for profile, cause in ((late, "same time"), ({"problem": "No perf."}, "No perf.")):
        found = result(a=answer(), profile=profile)
        assert found["requests_per_second"] == 1000
        assert cause in found["profile"]["problem"]


def test_a_check_has_the_load_and_no_figure():
    found = result(a=answer(), check_mode=True)
    assert (found["requests_per_second"], found["load"]) == (None, {"senders": {"a": "wrk"}, "on_the_server": False})
