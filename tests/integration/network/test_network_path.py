"""network_path on a container. Its veth device has queues and offloads, but no interrupts, and /sys is read-only."""

import re
from pathlib import Path

import pytest

from tests.support.faults import kill_sweep
from tests.support.firewall_trials import kill_the_controller, wait_until
from tests.support.network_path import FEATURES, OWN, SETTINGS, all_protocol_sockets, settings
from tests.support.real_host import fails, outcomes, succeeds, words
from tests.support.real_tuning import LOAD, SHORTEN_FIREWALL, stored

ETH0 = {"state": "tuned", "interfaces": ["eth0"], "features": FEATURES}
RENO = {"state": "tuned", "features": ["reno"]}
SOCKETS = {**ETH0, "features": ["no_packet_sockets"]}
CASES = Path(__file__).parents[2] / "cases/sysctl"
ARTICLE = "{{ lookup('hotpath.linux.sysctl_file', 'article.conf') }}"
SYSCTLS = "sysctl -a -r '^net.ipv[46]' 2>/dev/null"
SNIFF = "import socket, time; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)); time.sleep(999)"


def congestion(host):
    return host.sh("sysctl -n net.ipv4.tcp_congestion_control")


@pytest.fixture(scope="module", autouse=True)
def ordinary(api):
    api.sh(f"{SHORTEN_FIREWALL}; ethtool -K eth0 gro on")
    assert congestion(api) != "reno"


@pytest.fixture(autouse=True)
def ends_as_found(api):
    before = api.snapshot(), settings(api)
    yield
    api.put_back()
    assert (api.snapshot(), settings(api)) == before


@pytest.fixture
def sniffer(api):
    api.write("/run/sniff.py", SNIFF)
    api.write("/run/systemd/system/sniffer.service", "[Service]\nExecStart=/usr/bin/python3 /run/sniff.py\n")
    api.sh("systemctl daemon-reload; systemctl start sniffer")
    wait_until(lambda: all_protocol_sockets(api))
    yield
    api.sh("systemctl stop sniffer; rm /run/systemd/system/sniffer.service; systemctl daemon-reload")


def test_what_the_device_can_do_is_set_and_the_rest_is_named(api):
    before = api.snapshot(), settings(api)
    preview = api.switch("network_path", "--check", "--diff", **ETH0, sysctls=OWN)
    assert (api.snapshot(), settings(api)) == before
    result = api.switch("network_path", **ETH0, sysctls=OWN)
    assert result["changes"] == preview["changes"]
    assert "generic-receive-offload: off" in settings(api)
    assert (congestion(api), api.sh("sysctl -n net.ipv4.tcp_slow_start_after_idle")) == ("reno", "0")
    assert api.sh("ls -d /sys/class/net/eth0/queues/rx-* | wc -l") == api.sh("nproc")
    assert {what.rpartition("(")[2] for what in result["left_out"]} == {"locality)", "coalescing)", "busy_poll)"}
    assert [part["name"] for part in result["parts"]] == ["locality", "no_gro", "reno", *OWN]
    assert not api.switch("network_path", **ETH0, sysctls=OWN)["changed"]


def test_what_a_later_request_leaves_out_goes_back_and_is_its_owners_again(api):
    found = congestion(api)
    api.switch("network_path", **RENO, sysctls=OWN)
    api.switch("network_path", **RENO)
    assert api.sh("sysctl -n net.ipv4.tcp_slow_start_after_idle") == "1"
    api.sh("sysctl net.ipv4.tcp_slow_start_after_idle=0")
    assert not api.fact("network_path")["drifted"]
    api.switch("network_path", state="original")
    assert (congestion(api), api.sh("sysctl -n net.ipv4.tcp_slow_start_after_idle")) == (found, "0")
    api.sh("sysctl net.ipv4.tcp_slow_start_after_idle=1")


def test_limits_that_depend_on_each_other_go_there_and_back_in_either_order(api):
    low, high = (f"net.ipv4.ipfrag_{end}_thresh" for end in ("low", "high"))
    found = api.sh(f"sysctl -n {low} {high}")
    lowered, raised = {low: 400000, high: 500000}, {high: 16777216, low: 12582912}
    for sysctls in (raised, lowered, dict(reversed(raised.items()))):
        api.switch("network_path", state="tuned", features=[], sysctls=sysctls)
        assert api.sh(f"sysctl -n {low} {high}") == f"{sysctls[low]}\n{sysctls[high]}"
        assert api.sh("sed -n 's/ = .*//p' /etc/sysctl.d/zz-hotpath*").split() == list(sysctls)
        assert not api.switch("network_path", state="original")["pending"]["reboot"]
        assert api.sh(f"sysctl -n {low} {high}") == found
    # The host's own revert, of a pair that had to change places.
    wrong = {high: 500000, low: 400000, "net.ipv4.tcp_syn_retries": "many"}
    assert "Invalid argument" in api.refusal("network_path", state="tuned", features=[], sysctls=wrong)
    assert api.sh(f"sysctl -n {low} {high}") == found


def test_a_file_is_taken_as_it_is_now_and_at_boot_and_goes_back(api):
    found = api.sh(SYSCTLS)
    variables = {"network_path_state": "tuned", "network_path_features": "reno", "network_path_sysctls": ARTICLE}
    printed = words(succeeds(api.play("apply", cwd=CASES, **variables)))
    assert [name for name in ("ip_forward", "route.flush", "tw_recycle", "syn_retries") if name not in printed] == []
    wanted = api.sh(SYSCTLS)
    changed = dict(line[len("net.ipv4.") :].split(" = ") for line in {*wanted.split("\n")} - {*found.split("\n")})
    assert changed == {
        **{f"conf.{name}.log_martians": "1" for name in api.sh("ls /proc/sys/net/ipv4/conf").split() if name != "lo"},
        "tcp_congestion_control": "reno",
        "tcp_fin_timeout": "20",
        "tcp_rmem": "4096\t87380\t16777216",
        "ip_local_port_range": "10240\t65000",
        "ip_local_reserved_ports": "8080-8081,9100",
        "tcp_fastopen": "1027",
    }
    api.sh("ip link add later type veth peer name end")
    assert not api.fact("network_path")["drifted"]
    for at_boot in ("sh /etc/hotpath-network-path.sh", "/lib/systemd/systemd-sysctl /etc/sysctl.d/zz-hotpath*"):
        api.sh(f"sysctl net.ipv4.conf.eth0.log_martians=0 net.ipv4.tcp_fastopen=1; {at_boot}")
        assert set(wanted.splitlines()) <= set(api.sh(SYSCTLS).splitlines())
    succeeds(api.play("restore"))
    assert api.sh("sysctl -n net.ipv4.conf.later.log_martians; ip link delete later") == "0"
    assert api.sh(SYSCTLS) == found


def test_more_than_a_hundred_sysctls_go_there_and_back_under_the_timer(api):
    found = api.sh(SYSCTLS)
    sysctls = dict(re.findall(r"(?m)^(net.ipv4.tcp_\w+) = (\d+)$", found))
    sysctls |= dict.fromkeys(re.findall(r"(?m)^(\S+(?:_martians|_notify|_announce|medium_id|\.tag)) = 0$", found), "1")
    assert len(sysctls) > 100
    api.switch("network_path", state="tuned", features=[], sysctls=sysctls)
    assert api.sh(f"sysctl -n {' '.join(sysctls)}").split() == list(sysctls.values())
    api.switch("network_path", state="original")
    assert api.sh(SYSCTLS) == found


def test_one_refusal_names_every_obstacle(api):
    wrong = {"net.ipv4.ip_forward": 1, "net.ipv4.tcp_fin_timout": 1, "kernel.ostype": "Mine", "no name": 1}
    message = api.refusal("network_path", **RENO, sysctls=wrong)
    assert [name for name in wrong if name not in message] == []


def test_the_default_leaves_bulk_transfers_alone_and_restore_keeps_what_the_owner_set_since(api):
    live, written = "net.ipv4.tcp_syn_retries", "net.ipv4.tcp_fin_timeout"
    found = api.sh(f"sysctl {live} {written}").replace(" ", "").split()
    result = api.switch("network_path", state="tuned", interfaces="eth0", sysctls={live: 3, written: 20})
    assert [part["name"] for part in result["parts"]] == ["locality", live, written]
    api.sh(f"echo {written}=30 > /etc/sysctl.d/50-own.conf; sysctl {live}=4")
    api.switch("network_path", state="original")
    now = api.sh(f"sysctl -n {live} {written}; rm /etc/sysctl.d/50-own.conf; sysctl -q {' '.join(found)}")
    assert now.split() == ["4", "30"]


def test_a_sysctl_that_a_bridged_container_would_only_inherit_later_is_refused(api):
    api.sh("systemd-run --unit=boxed unshare --net sleep 999")
    inside = "nsenter --net -t $(systemctl show --value -p MainPID boxed)"
    try:
        assert api.switch("network_path", "--check", **RENO)["changed"]
        for step in ("link add type veth", "address add 203.0.113.1/24 dev veth0", "link set veth0 up"):
            api.sh(f"{inside} ip {step}")
        assert "(sleep)" in api.refusal("network_path", **RENO)
    finally:
        api.sh("systemctl stop boxed")


def test_a_file_that_overrules_us_is_named_and_its_work_shows_as_drift(api):
    api.write("/etc/sysctl.d/zzz.conf", f"net/ipv4/tcp_congestion_control = {congestion(api)}\r\n")
    assert "/etc/sysctl.d/zzz.conf" in " ".join(api.switch("network_path", **RENO)["printed"].split())
    api.sh("sysctl -p /etc/sysctl.d/zzz.conf; rm /etc/sysctl.d/zzz.conf")
    assert outcomes(api.play("apply", "--check", network_path_state="tuned", network_path_features="reno")) == {
        "drifted": "api"
    }
    succeeds(api.play("apply", network_path_state="tuned", network_path_features="Reno"))
    assert congestion(api) == "reno"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": "tuned"}, "default route"),
        ({**ETH0, "interfaces": "eth9"}, "eth9"),
        ({**RENO, "sysctls": {"net.ipv4.tcp_slow_strat_after_idle": 0}}, "tcp_slow_strat_after_idle"),
        ({**RENO, "sysctls": {"net.ipv4.tcp_syn_retries": "many"}}, "Invalid argument"),
        ({**RENO, "sysctls": {"net.ipv4.tcp_syn_retries": "3; touch /etc/owned $(touch /etc/owned)"}}, "undone"),
        ({**ETH0, "features": "coalescing"}, "(coalescing)"),
    ],
)
def test_bad_input_leaves_the_host_as_it_was(api, options, cause):
    before = settings(api)
    assert cause in api.refusal("network_path", **options)
    assert settings(api) == before


def test_a_sysctl_that_cuts_the_connection_is_reverted_by_the_host(api, client):
    # With a TTL of 1 no answer gets past this rule, which stands in for a router.
    client.sh("iptables -I INPUT -s 192.0.2.1 -m ttl --ttl-eq 1 -j DROP")
    result = api.module("network_path", **RENO, sysctls={"net.ipv4.ip_default_ttl": 1}, confirm_timeout=8)
    client.sh("iptables -D INPUT 1")
    assert (result["reverted"], "not confirmed" in result["msg"]) == (True, True), result["printed"]
    assert api.sh("sysctl -n net.ipv4.ip_default_ttl") == "64"


def test_a_change_whose_controller_dies_is_reverted(api, tmp_path):
    kill_the_controller(api, tmp_path, "network_path", **RENO, confirm_timeout=15)
    assert congestion(api) == "reno"
    wait_until(lambda: congestion(api) != "reno")
    api.switch("network_path", state="original")


def test_a_listener_is_named_and_stops_only_with_permission(api, sniffer):
    assert api.fact("network_path")["packet_sockets"] == ["sniffer.service"]
    assert "stopped_listeners" in api.refusal("network_path", **SOCKETS)
    result = api.switch("network_path", **SOCKETS, accept="stopped_listeners")
    assert (all_protocol_sockets(api), "sniffer.service" in result["gives_up"][0]) == (0, True)
    assert not api.fact("network_path")["drifted"]
    api.switch("network_path", state="original")
    wait_until(lambda: all_protocol_sockets(api))


def test_nothing_is_stopped_while_an_address_could_lapse(api, sniffer):
    api.sh("ip address add 203.0.113.9/32 dev eth0 valid_lft 900 preferred_lft 900")
    message = api.refusal("network_path", **SOCKETS, accept="stopped_listeners")
    api.sh("ip address delete 203.0.113.9/32 dev eth0")
    assert ("leased" in message, all_protocol_sockets(api)) == (True, 1)


def test_it_survives_a_kill_at_every_step(api):
    options = {**ETH0, "features": ["no_gro", "reno"]}
    switched = "sysctl -n net.ipv4.tcp_congestion_control | grep -x reno; systemctl is-enabled hotpath-network-path"
    kills = kill_sweep(api, "network_path", options, switched, also=f"true\n{SETTINGS}")
    assert any("systemd-run" in kill for kill in kills)


def test_tune_prices_each_part_and_apply_skips_other_devices(api, tmp_path):
    tuning = {"hotpath_steps": "network_path", "hotpath_price_each": "network_path", "hotpath_keep": "all"}
    variables = {"network_path_interfaces": "eth0", "network_path_sysctls": OWN, "network_path_features": FEATURES}
    print(succeeds(api.play("tune", cwd=tmp_path, hotpath_pairs=2, **tuning, **variables, **LOAD))[-3000:])
    dummy, decision = stored(tmp_path)
    assert [part["part"] for part in decision["hotpath_decision"]["parts"]] == ["locality", "no_gro", "reno", *OWN]
    assert decision["network_path_features"] == ["locality", "no_gro", "reno"]
    succeeds(api.play("restore"))
    (device,) = decision["hotpath_decision"]["devices"]
    device["queues"] += 1
    assert outcomes(api.play("apply", **decision)) == {"skipped": "api"}
    device["queues"] -= 1
    assert (outcomes(api.play("apply", **decision)), congestion(api)) == ({"done": "api"}, "reno")


def test_tune_prices_the_lines_of_a_file_and_its_decision_keeps_the_exceptions(api, tmp_path):
    lines = ["net.ipv4.conf.*.log_martians = 1", "-net.ipv4.conf.lo.log_martians", "-net.ipv4.tcp_fin_timeout = 20"]
    (tmp_path / "article.conf").write_text("\n".join(lines))
    tuning = {"hotpath_steps": "network_path", "hotpath_price_each": "network_path", "hotpath_keep": "all"}
    variables = {"network_path_features": [], "network_path_sysctls": ARTICLE}
    succeeds(api.play("tune", cwd=tmp_path, hotpath_pairs=2, **tuning, **variables, **LOAD))
    succeeds(api.play("restore"))
    succeeds(api.play("apply", **stored(tmp_path)[1]))
    shown = api.sh("cd /proc/sys/net/ipv4; cat conf/eth0/log_martians conf/lo/log_martians tcp_fin_timeout")
    assert shown.split() == ["1", "0", "20"]


def test_tune_alternates_a_sysctl(api, tmp_path):
    tuning = {"hotpath_steps": "network_path", "network_path_features": "reno", "hotpath_alternate_seconds": 20}
    succeeds(api.play("tune", cwd=tmp_path, hotpath_keep="none", **tuning, **LOAD))
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert step["alternation"]["pairs"], step["alternation"]


def test_tune_refuses_load_that_does_not_cross_the_device(api, tmp_path):
    tuning = {"hotpath_steps": "network_path", "network_path_features": "no_gro", **LOAD}
    assert "not cross" in fails(
        api.play("tune", cwd=tmp_path, **tuning | {"benchmark_clients": []}, network_path_interfaces="eth0")
    )
    api.sh("ip link add side type veth peer name end; ip link set side up; ethtool -K side gro on")
    done = api.play("tune", cwd=tmp_path, **tuning, network_path_interfaces="side")
    api.sh("ip link delete side")
    assert "cross side" in fails(done)
