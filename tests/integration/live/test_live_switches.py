"""Real switches under real traffic. No client may lose a request."""

import os
import signal

from tests.lab import live
from tests.support.real_host import fails, succeeds
from tests.support.real_live import DRAINING, SOURCES, events, periods, run, until, verdicts
from tests.support.real_tuning import example_step

PAGE = SOURCES["page"]
RESTARTS = {"hotpath_steps": "seccomp", "hotpath_services": "app", "hotpath_allow_restart": True}
BRIEFLY = {"hotpath_warmup_seconds": 3, "hotpath_health_url": "http://127.0.0.1:8080/health", **DRAINING, **PAGE}
STARTS = "journalctl -u app -o cat | grep -c ^Started"
# It opens a connection in each second, and then asks again over all that it has. The firewall is strict about them.
KEEPS_ASKING = """
import http.client, os, time
connections = []
while not os.path.exists("/run/enough"):
    connections.append(http.client.HTTPConnection("web1", 8080, timeout=3))
    for one in connections[-30:]:
        one.request("GET", "/health")
        one.getresponse().read()
    time.sleep(1)
print(len(connections))
"""
STRICT = "INPUT -p tcp ! --syn -m conntrack --ctstate NEW -j DROP"


def test_flips_of_a_strict_firewall_drop_no_open_connection(servers, tmp_path):
    balancer = type(servers[0])("balancer")
    balancer.write("/run/asks.py", KEEPS_ASKING)
    for one in servers:
        one.sh(f"iptables -I {STRICT}")
    balancer.sh("rm -f /run/enough; setsid python3 /run/asks.py >/run/asked 2>&1 </dev/null &")
    try:
        off = {"netfilter_state": "disabled", "hotpath_accept": "open_firewall", "hotpath_keep": "none"}
        succeeds(run("tune", tmp_path, hotpath_steps="netfilter", hotpath_live_seconds=100, **off, **PAGE))
    finally:
        asked = balancer.sh("touch /run/enough; sleep 3; cat /run/asked")
        for one in servers:
            one.sh(f"iptables -D {STRICT}")
    print(verdicts(tmp_path))
    assert int(asked) > 60
    assert verdicts(tmp_path)["netfilter"]["gain_percent"]["estimate"] > 0
    assert not any(one["troubles"] for one in periods(tmp_path))


def test_a_step_that_restarts_is_refused_without_drain_tasks_and_measured_with_them(servers, tmp_path):
    assert "hotpath_drain_tasks" in fails(run("tune", tmp_path, **RESTARTS, **PAGE))
    starts = [int(one.sh(STARTS)) for one in servers]
    succeeds(run("tune", tmp_path, **RESTARTS, **BRIEFLY, hotpath_live_seconds=400, hotpath_keep="none"))
    print(verdicts(tmp_path))
    assert verdicts(tmp_path)["seccomp"]["gain_percent"]
    counted = [one for one in periods(tmp_path) if not one["troubles"]]
    assert len(counted) >= 4
    assert all(int(one.sh(STARTS)) - before >= len(counted) for one, before in zip(servers, starts, strict=True))
    assert [one.seccomp_modes("app") for one in servers] == [{"2"}] * 4


def test_a_harmful_step_of_the_users_is_put_back_after_a_kill_that_left_a_host_drained(servers, tmp_path, start):
    def drained():
        rows = os.popen(f"{' '.join(live.CONTROLLER)} curl -s '{DRAINING['haproxy_stats_url']};csv'").read()
        return [row.split(",")[1] for row in rows.splitlines() if ",MAINT," in row]

    own = {"setting_service": "app", "setting_file": "/etc/app.d/trial.conf", "setting_text": "failing=0.2"}
    given = {"hotpath_steps": [example_step("setting")], "setting_mode": "0644", **own, **BRIEFLY}
    killed = start(**given)
    (host,) = until(lambda: [name for name in drained() if name != "web1" and events(tmp_path, "moved")])
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    resumed, seen = start(**given), []
    until(lambda: seen.append(drained()) or resumed.poll() is not None, 900)
    assert resumed.returncode == 0, (tmp_path / "output").read_text()[-3000:]
    assert (seen[0], max(map(len, seen)), drained()) == ([host], 1, [])
    assert (verdicts(tmp_path)["setting"]["verdict"], len(periods(tmp_path))) == ("harmful", 1)
    assert [one.sh("ls -A /etc/app.d 2>/dev/null; rmdir /etc/app.d 2>/dev/null || true") for one in servers] == [""] * 4
