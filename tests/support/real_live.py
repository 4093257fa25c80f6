"""Tunings of the lab's four servers under its clients' traffic."""

import json
import subprocess
import time

from tests.lab import live
from tests.support.distribution import ROOT
from tests.support.real_host import INVENTORY, RealHost, play

METRICS = {
    "hotpath_requests_metric": "http_requests_total",
    "hotpath_errors_metric": 'http_requests_total{code=~"5.."}',
    "hotpath_latency_metric": "http_request_duration_seconds",
}
_OWN = 'instance="{{ inventory_hostname }}:8080"'
SOURCES = {
    "page": {"hotpath_metrics_url": "http://127.0.0.1:8080/metrics", **METRICS},
    "stub_status": {
        "hotpath_metrics_url": "http://127.0.0.1:8080/nginx_status",
        "hotpath_health_url": "http://127.0.0.1:8080/",
    },
    "prometheus": {
        "hotpath_prometheus_url": "http://127.0.0.1:9090",
        "hotpath_requests_metric": f"http_requests_total{{{_OWN}}}",
        "hotpath_errors_metric": f'http_requests_total{{{_OWN},code=~"5.."}}',
        "hotpath_latency_metric": f"http_request_duration_seconds{{{_OWN}}}",
    },
}
DRAINING = {
    "hotpath_drain_tasks": f"{ROOT}/examples/haproxy_drain.yml",
    "hotpath_undrain_tasks": f"{ROOT}/examples/haproxy_undrain.yml",
    "haproxy_stats_url": "http://127.0.0.1:8404/stats",
    "haproxy_backend": "api",
}
# The hosts' CPU time, and what their service has spent on hashing and has counted.
_COUNTS = "head -1 /sys/fs/cgroup/cpu.stat; curl -s http://127.0.0.1:8000/metrics | grep ^app_hashing"


def servers():
    return list(map(RealHost, live.SERVERS))


def setting(name, sysctl, value):
    """A step that the hosts can flip. The lab's service takes its settings from these sysctls."""
    return {"name": name, "network_path_features": [], "network_path_sysctls": {f"net.ipv4.{sysctl}": value}}


def saving(share):
    """Of the hashing."""
    return setting("saves", "tcp_keepalive_time", round(7200 * (1 - share)))


WORTHLESS = setting("worthless", "tcp_fin_timeout", 59)
FAILS = setting("fails", "tcp_keepalive_probes", 9 + 90)
STALLS = setting("stalls", "tcp_keepalive_intvl", 75 + 300)


def cpu_seconds():
    """Of all servers so far: in all, and for hashing, by the service's own clock."""
    used, hashed = map(sum, zip(*(map(float, one.sh(_COUNTS).split()[1::2]) for one in servers()), strict=True))
    return used / 1e6, hashed


def hashing_share(since):
    used, hashed = (now - then for now, then in zip(cpu_seconds(), since, strict=True))
    return hashed / used


def usual_hashing_share(seconds=10):
    before = cpu_seconds()
    time.sleep(seconds)
    return hashing_share(before)


def run(playbook, folder, *flags, hosts=None, **variables):
    return play(
        hosts or live.SERVERS, playbook, *flags, cwd=folder, origin="balancer", hotpath_traffic="live", **variables
    )


def start(folder, **variables):
    """A tuning, in a process group of its own."""
    given = {"hotpath_hosts": ",".join(live.SERVERS), "hotpath_traffic": "live", **variables}
    argv = ["ansible-playbook", "-i", INVENTORY, "-i", f"{given['hotpath_hosts']},", "hotpath.linux.tune"]
    with (folder / "output").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen(
            [*live.CONTROLLER, *argv, "-e", json.dumps(given)], cwd=folder, start_new_session=True, **streams
        )


def events(folder, kind, step=None):
    path = folder / "hotpath-results/results.json"
    log = json.loads(path.read_text())["log"] if path.exists() else []
    return [one for one in log if one["event"] == kind and step in (None, one.get("step"))]


def verdicts(folder):
    return {one["step"]: one["verdict"] for one in events(folder, "judged")}


def periods(folder, step=None):
    return [period for one in events(folder, "crossed", step) for period in one["periods"]]


def until(holds, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return found
