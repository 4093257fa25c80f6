"""The variables of live traffic, and what Prometheus may answer. The lab's suite asks the real server."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from plugins.module_utils._core.errors import HostError
from plugins.module_utils._measure.counters.growth import Metrics
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.planning.asked import Asked
from tests.support.live_fleet import VARIABLES, checked
from tests.support.pages import serving
from tests.support.refusals import refused

TOKEN = {"hotpath_prometheus_headers": {"Authorization": "Bearer s3cret\n"}, "hotpath_metrics_url": ""}


def asked(**variables):
    return Asked.read("web1", Variables(VARIABLES | {"hotpath_steps": "netfilter"} | variables))


def test_live_traffic_needs_no_load_and_decides_by_cpu_time():
    settings = asked(hotpath_traffic=" Live ", hotpath_objective="").settings
    assert (settings.objective, settings.live_seconds, settings.alternate_seconds) == ("cpu", 1800, 0)


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"hotpath_objective": "throughput"}, "hotpath_objective"),
        ({"hotpath_metrics_url": ""}, "hotpath_prometheus_url"),
        ({"hotpath_prometheus_url": "http://prometheus"}, "either"),
        ({"hotpath_metrics_url": "127.0.0.1:8080/metrics"}, "http://"),
        ({"hotpath_metrics_url": "http://a:port/"}, "http://"),
        ({"hotpath_requests_metric": "sum(a)"}, "hotpath_requests_metric"),
        ({"hotpath_errors_metric": {'code="5"': None}}, "single quotes"),
        ({**TOKEN, "hotpath_prometheus_url": "https://p", "hotpath_prometheus_headers": "a: b"}, "mapping"),
        ({**TOKEN, "hotpath_prometheus_url": "https://p", "hotpath_prometheus_headers": {"a": "b\nc: d"}}, "one line"),
        ({"hotpath_traffic": "synthetic"}, "hotpath_traffic=live"),
    ],
)
def test_bad_settings_are_refused(variables, named):
    with refused(naming=[named]):
        asked(**variables)


@pytest.mark.parametrize(
    "variables",
    [
        {**TOKEN, "hotpath_prometheus_url": "http://prometheus:9090"},
        {**TOKEN, "hotpath_prometheus_url": "https://prometheus", "hotpath_metrics_validate_certs": "no"},
        {"hotpath_metrics_url": "http://me:s3cret@web1/metrics?token=s3cret"},
    ],
)
def test_a_secret_goes_only_to_a_verified_server_and_into_no_result(variables):
    with refused("unverified_server"):
        asked(**variables)
    accepted = asked(**variables, hotpath_accept="unverified_server")
    assert "s3cret" not in repr([accepted.source, checked(accepted).load(), checked(accepted).set_up()])


@pytest.mark.parametrize(
    ("status", "body", "told"),
    [
        (401, "Bearer s3cret is not valid", "hotpath_prometheus_headers"),
        (503, "Service Unavailable", "503"),
        (200, "<html>Log in</html>", "hotpath_prometheus_url"),
        (422, json.dumps({"status": "error", "error": "s3cret may not read so many samples"}), "so many samples"),
        (200, json.dumps({"status": "success", "data": {"result": []}, "warnings": ["a store is down"]}), "is down"),
    ],
)
def test_anything_but_a_whole_answer_of_prometheus_gives_no_counts(status, body, told):
    seen = []
    with serving(lambda request: seen.append(request) or (status, body)) as address, pytest.raises(HostError) as caught:
        asked(**TOKEN, hotpath_prometheus_url=f"http://{address}/prefix/").source.prometheus.marks(Metrics.of({}), 5, 1)
    assert (told in str(caught.value), "s3cret" in str(caught.value)) == (True, False)
    assert (seen[0].path.partition("?")[0], seen[0].headers["Authorization"]) == (
        "/prefix/api/v1/query",
        "Bearer s3cret",
    )


def test_a_host_that_was_drained_until_now_is_given_time_to_show_its_traffic(monkeypatch):
    clock = [1000]

    def answer(request):
        values = [[at, str(80 * max(at - 1000, 0))] for at in range(905, int(clock[0]), 15)]
        series = [{"metric": {"__name__": "requests", "instance": "web1"}, "values": values}]
        result = clock if parse_qs(urlsplit(request.path).query)["query"] == ["time()"] else series
        return 200, json.dumps({"status": "success", "data": {"result": result}})

    monkeypatch.setattr("time.sleep", lambda seconds: clock.append(clock.pop() + seconds))
    with serving(answer) as address:
        prometheus = asked(**TOKEN, hotpath_prometheus_url=f"http://{address}").source.prometheus
        assert prometheus.check({"requests": "requests"}, []).usual.rate == 80
