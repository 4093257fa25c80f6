"""Each source of counters, with steps whose effect is known."""

import json
import subprocess

import pytest
import yaml

from plugins.module_utils._measure.counters import page, selector
from tests.lab import live
from tests.support.real_host import fails, succeeds
from tests.support.real_live import (
    FAILS,
    METRICS,
    SOURCES,
    STALLS,
    WORTHLESS,
    periods,
    run,
    saving,
    usual_hashing_share,
    verdicts,
)

NOT_A_GAIN = ("no worthwhile gain", "inconclusive", "slower")


@pytest.mark.parametrize("source", SOURCES)
def test_a_harmful_step_is_stopped_a_worthless_one_is_undone_and_a_saving_is_kept(servers, tmp_path, source):
    truth, failed = 100 * 0.3 * usual_hashing_share(), live.clients()["status"]
    harmful = STALLS if source == "prometheus" else FAILS
    printed = succeeds(
        run(
            "tune",
            tmp_path,
            hotpath_steps=[harmful, WORTHLESS, saving(0.3)],
            hotpath_live_seconds=125,
            **SOURCES[source],
        )
    )
    found = verdicts(tmp_path)
    print(source, f"{truth:.1f}", found)
    assert (found[harmful["name"]]["verdict"], len(periods(tmp_path, harmful["name"]))) == ("harmful", 1)
    # The requests of half of the hosts, for less than two periods.
    assert live.clients()["status"] - failed < 5000
    assert (found["worthless"]["verdict"] in NOT_A_GAIN, found["saves"]["chosen"]) == (True, True)
    assert found["total"]["gain_percent"]["estimate"] == pytest.approx(truth, abs=5)
    settings = "sysctl -n net.ipv4.tcp_keepalive_time net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes"
    assert {one.sh(f"echo $({settings} net.ipv4.tcp_fin_timeout)") for one in servers} == {"5040 75 9 60"}
    decision = yaml.safe_load((tmp_path / "hotpath-results/decision.yml").read_text())
    assert decision["network_path_sysctls"] == saving(0.3)["network_path_sysctls"]
    assert (
        "Real users will reach" in printed,
        "not capacity" in (tmp_path / "hotpath-results/report.html").read_text(),
    ) == (True, True)


@pytest.mark.parametrize("source", ["page", "prometheus"])
def test_without_a_metric_those_that_look_right_are_listed(tmp_path, source):
    unnamed = {name: value for name, value in SOURCES[source].items() if name not in METRICS}
    told = fails(run("tune", tmp_path, "--check", hotpath_steps=[WORTHLESS], **unnamed))
    assert "hotpath_requests_metric: http_requests_total" in told
    assert "hotpath_latency_metric: http_request_duration_seconds" in told


def test_each_slip_in_a_selector_for_prometheus_is_refused(tmp_path):
    by_host = {
        "web1": ("http_requests_total", 'http_requests_total{instance="web1:8080",code="500"}'),
        "web2": ('http_requests_total{instance="web2"}', ""),
        "web3": ('http_requests_total{instance="web3:8080"}', 'http_requests_total{instance="web3",code="500"}'),
        "web4": ('http_requests_total{instance="web4:8080"}', 'http_requests_total{instance="web4:8080",status="5"}'),
    }
    named = {
        f"hotpath_{role}_metric": f"{{{{ by_host[inventory_hostname][{n}] }}}}"
        for n, role in enumerate(["requests", "errors"])
    }
    told = fails(
        run("tune", tmp_path, "--check", hotpath_steps=[WORTHLESS], by_host=by_host, **SOURCES["prometheus"] | named)
    )
    expected = ("counts on several hosts", "instance has: web1:8080", "no such instance", "has no label status")
    assert [words for words in expected if words not in told] == []


def test_prometheus_reads_a_page_as_we_do_and_selects_the_same_series(servers):
    def ask(query):
        curl = ["curl", "-sfG", "http://127.0.0.1:9090/api/v1/query", "--data-urlencode", f"query={query}"]
        return json.loads(subprocess.check_output([*live.CONTROLLER, *curl]))["data"]["result"]

    ours = [series for series, dummy in page.samples(servers[0].sh("curl -s http://127.0.0.1:8000/metrics"))]
    for typed in (
        "http_requests_total",
        "http_requests_total{ path =~ '/(sm|la).*', }",
        r'http_requests_total{path!~"/\w{5}",missing=""}',
        '{__name__="http_request_duration_seconds_bucket",le!="+Inf"}',
    ):
        one = selector.parse(typed)
        labels = [
            dict(series.labels) for series in ours if series.name == one.name and one.matches(dict(series.labels))
        ]
        theirs = [found["metric"] for found in ask(str(one)) if found["metric"]["instance"] == "web1:8080"]
        assert labels
        assert len(theirs) == len(labels)
        assert all(any(own.items() <= its.items() for its in theirs) for own in labels)
