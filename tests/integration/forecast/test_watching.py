"""inspect watches real traffic. How well its ranges hold is a benchmark's question."""

import json
import re
import shlex

import pytest

from tests.lab import hosts, ordinary, served
from tests.support import real_host
from tests.support.real_host import RealHost, succeeds, words
from tests.support.real_tuning import stored

WEB1, WEB2 = map(RealHost, hosts.fleet_names(2))
LEFT = "find /tmp /var/tmp /root /home ! -path /root/.ansible ! -path /root/.ansible/tmp"
# Ansible's wrapper of a background job removes its own files, up to five seconds after the job.
SETTLED = "timeout 8 sh -c 'while pgrep -f async_[w]rapper >/dev/null; do sleep 0.3; done'"
OPERATOR = """
    useradd --create-home operator1; usermod -p '*' operator1
    cp -r /root/.ssh /home/operator1/; chown -R operator1 /home/operator1
"""


@pytest.fixture(autouse=True)
def twins():
    real_host.start_anew("twins")


def watch(folder, *names, **variables):
    """What was printed, and what was stored of each host."""
    printed = succeeds(real_host.play(names, "inspect", cwd=folder, hotpath_watch_seconds=6, **variables))
    return words(printed), json.loads((folder / "hotpath-results/forecast.json").read_text())["hosts"]


def state_of(host):
    host.sh(SETTLED)
    return [*host.snapshot(), *host.sh(f"sysctl -a 2>/dev/null | grep perf_; {LEFT}").splitlines()]


def ranges(found):
    named = (", ".join([one["switch"], one["state"], *one["options"].get("features", [])]) for one in found["forecast"])
    return dict(zip(named, ((one["low_percent"], one["high_percent"]) for one in found["forecast"]), strict=True))


def test_with_perf_and_without_it_the_blocklist_comes_first_and_nothing_is_left_behind(tmp_path):
    for host in (WEB1, WEB2):
        served.plain(host.name, 10_000)
        served.start_traffic(host.name)
    WEB2.sh("rm /usr/bin/perf")
    before = [state_of(host) for host in (WEB1, WEB2)]
    printed, found = watch(tmp_path, WEB1, WEB2)
    assert [state_of(host) for host in (WEB1, WEB2)] == before
    assert [bool(one["watched"]["unsampled"]) for one in found.values()] == [False, True]
    for one in found.values():
        (service,) = one["watched"]["services"]
        assert (service["name"], service["ports"]) == ("api.service", [8080, 9090])
        assert one["forecast"][0]["switch"] == "netfilter"
        assert ranges(one)["netfilter, nftables"][0] > 30 > 10 > ranges(one)["seccomp, disabled"][1]
    assert "All 2 hosts together could save" in printed
    assert [ranges(one)["seccomp, disabled"][0] is None for one in found.values()] == [False, True]


def test_the_printed_command_and_the_file_lead_to_a_report_with_both_figures(tmp_path):
    served.plain("web1", 10_000)
    served.start_traffic("web1")
    printed = watch(tmp_path, WEB1)[0]
    served.stop_traffic("web1")
    command = shlex.split(re.search(r"ansible-playbook .*? --check", printed)[0])
    assert "benchmark_clients" in real_host.fails(real_host.ansible(*command, cwd=tmp_path))
    file = tmp_path / "hotpath-results/tuning.yml"
    file.write_text(file.read_text().replace("# hotpath_accept: [", "hotpath_accept: [load_on_server, "))
    load = "ansible_host=web1 benchmark_url=http://127.0.0.1:8080/ benchmark_duration=1 benchmark_warmup=0"
    short = ("-e", f"{load} hotpath_pairs=2 hotpath_alternate_seconds=0 hotpath_keep=none")
    if "hotpath_accept" not in file.read_text():
        short += ("-e", "hotpath_accept=load_on_server")
    succeeds(real_host.ansible(*command, *short, cwd=tmp_path))
    assert "inspect had forecast" in succeeds(real_host.ansible(*command[:-1], *short, cwd=tmp_path))
    assert stored(tmp_path)[0]["web1"]["steps"][0]["samples"]
    assert "Against the forecast" in (tmp_path / "hotpath-results/report.html").read_text()


def test_a_project_and_a_proxy_are_found_and_so_is_a_long_chain(tmp_path):
    served.in_containers("web1", ordinary.UP)
    served.in_containers("web2", ordinary.UP_BEHIND_THE_HOST)
    chain = 'for n in $(seq 2000); do echo "-I DOCKER-USER -s 198.19.$((n / 250)).$((n % 250)) -j DROP"; done'
    WEB1.sh(f"(echo '*filter'; {chain}; echo COMMIT) | iptables-restore --noflush")
    WEB2.sh("rm /usr/bin/perf")
    for host in (WEB1, WEB2):
        served.start_traffic(host.name)
    printed, found = watch(tmp_path, WEB1, WEB2)
    services = [
        {one["name"]: (one["project"], one["ports"]) for one in its["watched"]["services"]} for its in found.values()
    ]
    assert services[0] == {"shop-proxy-1": ("shop", [8080]), "shop-app-1": ("shop", [])}
    assert services[1] == {"api.service": (None, [8080]), "shop-app-1": ("shop", [])}
    assert ranges(found["web2"])["container_forwarding, direct, no_userland_proxy"][0] > 15
    assert ranges(found["web1"])["container_network, host"][0] > 15
    assert [
        [one["kind"] for one in its["watched"]["other_costs"] if one["kind"] == "chain"] for its in found.values()
    ] == [["chain"], []]
    assert "rules in DOCKER-USER" in printed


def test_a_heavy_service_keeps_its_protections_and_an_idle_host_gets_no_number(tmp_path):
    served.plain("web1", 0, matches=40)
    served.start_traffic("web1")
    printed, found = watch(tmp_path, WEB1, WEB2)
    assert "Your time goes to your own code. Keep your protections." in printed
    assert (found["web2"]["watched"]["is_idle"], found["web2"]["forecast"]) == (True, [])
    assert not (tmp_path / "hotpath-results/tuning.yml").exists()


def test_where_become_fails_it_says_what_it_could_not_read_and_with_sudo_it_reads_all(tmp_path):
    served.plain("web1", 10_000)
    served.start_traffic("web1")
    WEB1.sh(OPERATOR)
    printed, found = watch(tmp_path, WEB1, ansible_user="operator1")
    seen = found["web1"]["watched"]
    assert (seen["as_root"], seen["kernel_percent"] > 50) == (False, True)
    assert ranges(found["web1"])["netfilter, nftables"] == (None, None)
    assert ("become root" in printed, "Keep your protections" in printed) == (True, False)
    assert WEB1.sh(f"{SETTLED}; cd /home/operator1; find .ansible* -name '*async' -o -type f") == ""
    WEB1.sh("echo 'operator1 ALL=NOPASSWD: ALL' > /etc/sudoers.d/operator1")
    assert ranges(watch(tmp_path, WEB1, ansible_user="operator1")[1]["web1"])["netfilter, nftables"][0] > 30


def test_a_host_that_is_down_and_a_wrong_number_of_seconds_are_named(tmp_path):
    assert "hotpath_watch_seconds must be" in real_host.fails(WEB1.play("inspect", hotpath_watch_seconds="soon"))
    WEB2.sh("systemctl stop ssh.socket ssh.service")
    real_host.close_connections()
    found = watch(tmp_path, WEB1, WEB2)[1]
    assert [one["error"] is None for one in found.values()] == [True, False]
