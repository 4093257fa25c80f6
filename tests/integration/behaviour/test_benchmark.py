import pytest

QUICK = {"duration": 1, "warmup": 0, "startup_timeout": 1}


def test_the_figures_agree_with_each_other(client):
    result = client.switch("http_benchmark", url="http://192.0.2.1:8080/?token=secret", runs=3, connections=8, **QUICK)
    assert result["requests_per_second"] == sorted(run["requests_per_second"] for run in result["runs"])[1]
    latency = result["latency_ms"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    # Little's law, loosely: it catches a unit that is off by a thousand.
    assert 0.1 < result["requests_per_second"] * latency["p50"] / 1000 < 80
    assert result["load"]["url"] == "http://192.0.2.1:8080/"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://192.0.2.1:8080/moved", "302"),
        ("http://192.0.2.1:8080/broken", "500"),
        ("http://192.0.2.1:8080/flaky", "400"),
        ("http://127.0.0.1:1/", "not answer"),
    ],
)
def test_failed_requests_give_an_error_and_no_figure(client, url, cause):
    result = client.module("http_benchmark", url=url, **QUICK)
    assert result["failed"]
    assert cause in result["msg"]
    assert "requests_per_second" not in result
