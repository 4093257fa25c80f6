"""Counters that go bad, and a controller that is lost, while the hosts flip."""

import os
import signal
import subprocess
import time

import pytest

from tests.support.real_host import RealHost
from tests.support.real_live import DRAINING, SOURCES, events, saving, until, verdicts

STEP = {"hotpath_steps": [saving(0.3)], "hotpath_live_seconds": 120}
HAPROXY = f"curl -s -d 'b=api&s=web3&action={{}}' {DRAINING['haproxy_stats_url']}"
DENIED, ALLOWED = "touch /run/denied", "rm /run/denied"


def switched(servers):
    return [one.name for one in servers if one.sh("sysctl -n net.ipv4.tcp_keepalive_time") != "7200"]


def flipping(tmp_path):
    until(lambda: len(events(tmp_path, "prepared")) == 4)


@pytest.mark.parametrize(
    ("source", "host", "spoil", "mend", "cause"),
    [
        ("page", "balancer", HAPROXY.format("maint"), HAPROXY.format("ready"), "balancer may have dropped it"),
        ("page", "web2", DENIED, ALLOWED, "status 401"),
        ("prometheus", "web2", DENIED, ALLOWED, "stale"),
        ("prometheus", "balancer", "systemctl stop prometheus", "systemctl start prometheus", "could not be asked"),
    ],
    ids=["dropped", "401", "stale", "no Prometheus"],
)
def test_counters_that_go_bad_stop_the_run_with_every_host_put_back(
    servers, tmp_path, start, source, host, spoil, mend, cause
):
    def secret(url):
        return {url: f"{SOURCES[source][url]}?token=s3cret"} if url in SOURCES[source] else {}

    headers = {"hotpath_prometheus_headers": {"Authorization": "Bearer s3cret"}}
    tuning = start(**STEP, **SOURCES[source] | secret("hotpath_metrics_url") | headers)
    flipping(tmp_path)
    RealHost(host).sh(spoil)
    try:
        assert tuning.wait(240)
    finally:
        RealHost(host).sh(f"{mend}; sleep 8")
    (failure,) = events(tmp_path, "failed")
    assert (cause in failure["cause"], verdicts(tmp_path), switched(servers)) == (True, {}, []), failure
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any("s3cret" in text for text in (*written, servers[0].sh("journalctl")))


@pytest.mark.parametrize(("with_workers", "seconds"), [(True, 32), (False, 15)], ids=["it dies", "it is killed"])
def test_without_its_controller_no_host_keeps_the_step(servers, tmp_path, start, with_workers, seconds):
    tuning = start(**STEP, **SOURCES["page"])
    flipping(tmp_path)
    until(lambda: switched(servers))
    workers = subprocess.check_output(["pgrep", "-P", str(tuning.pid)]).split() if with_workers else []
    for process in (tuning.pid, *map(int, workers)):
        os.kill(process, signal.SIGKILL)
    time.sleep(seconds)
    seen = [switched(servers) for dummy in range(15) if not time.sleep(1)]
    for one in servers:
        one.sh("systemctl start hotpath-lease-end")
    assert seen == [[]] * 15
