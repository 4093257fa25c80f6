"""The real ufw, firewalld, nftables.service and fail2ban go off, and come back."""

import pytest

from tests.support import managers
from tests.support.firewall_trials import kill_the_controller, timers, wait_until
from tests.support.managers import RISKS, SET_UPS, everything, rules
from tests.support.real_host import close_connections, outcomes, succeeds
from tests.support.real_tuning import LOAD, stored

pytestmark = pytest.mark.usefixtures("bare")
OFF = {"state": "disabled", "accept": RISKS}
SAYS_OFF = {
    "ufw": "ufw status | grep -x 'Status: inactive'",
    "firewalld": "! firewall-cmd --state && systemctl is-enabled firewalld | grep -x disabled",
    "nftables": "! systemctl is-active nftables && systemctl is-enabled nftables | grep -x disabled",
}


def assert_off(api, api_firewall):
    assert (api_firewall(), api.sh("nft list ruleset"), rules(api)) == ("open", "", "")
    fact = api.fact("netfilter")
    assert (fact["summary"], fact["drifted"], fact["connection_tracking"]["active"]) == ("none", False, False)


@pytest.mark.parametrize("name", SET_UPS)
def test_each_goes_off_now_and_at_boot_and_comes_back_as_it_was(api, api_firewall, name):
    SET_UPS[name](api)
    managers.fail2ban(api)
    found = everything(api)
    assert api_firewall() == "guarded"
    assert "netfilter_state: disabled" in succeeds(api.play("inspect"))
    for risk in ("open_firewall", "lost_bans"):
        others = [one for one in RISKS if one != risk]
        assert risk in api.refusal("netfilter", state="disabled", accept=others)
    assert "managed by" in api.refusal("netfilter", state="nftables", accept=RISKS)
    assert api.switch("netfilter", "--check", **OFF)["changed"]
    assert everything(api) == found

    assert outcomes(api.play("apply", netfilter_state="disabled", hotpath_accept=RISKS)) == {"done": "api"}
    assert_off(api, api_firewall)
    again = api.switch("netfilter", **OFF)
    assert (again["changed"], again["tracking_held_by"]) == (False, [])
    api.reboot()
    api.sh(f"{SAYS_OFF[name]} && ! systemctl is-active fail2ban")
    assert_off(api, api_firewall)
    assert "state=original" in api.refusal("netfilter", state="nftables")

    assert outcomes(api.play("restore")) == {"done": "api"}
    managers.await_ban(api)
    assert (everything(api), api_firewall()) == (found, "guarded")
    api.reboot()
    managers.await_ban(api)
    assert (everything(api), api_firewall()) == (found, "guarded")


@pytest.mark.parametrize("name", SET_UPS)
def test_the_timer_brings_each_back_when_the_controller_dies(api, api_firewall, tmp_path, name):
    SET_UPS[name](api)
    managers.fail2ban(api)
    found = everything(api)
    kill_the_controller(api, tmp_path, **OFF, confirm_timeout=25)
    assert api_firewall() == "open"
    wait_until(lambda: api_firewall() == "guarded")
    close_connections()
    wait_until(lambda: not timers(api))
    managers.await_ban(api)
    assert everything(api) == found


@pytest.mark.parametrize(
    ("name", "action"),
    [("ufw", "ufw"), ("ufw", "iptables-multiport"), ("firewalld", "firewallcmd-rich-rules"), ("", "iptables-ipset")],
)
def test_a_ban_comes_back_once_and_can_still_be_lifted(api, name, action):
    if name:
        SET_UPS[name](api)
    managers.fail2ban(api, action)
    found = everything(api)
    api.switch("netfilter", state="disabled", accept=RISKS if name else "lost_bans")
    assert rules(api) == ""
    api.switch("netfilter", state="original")
    managers.await_ban(api)
    assert everything(api) == found
    api.sh("fail2ban-client set sshd unbanip 203.0.113.77")
    assert "203.0.113.77" not in rules(api)


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [
        ("ufw", "iptables -I ufw-user-input -s 203.0.113.1 -j DROP; iptables -I INPUT 3 -s 203.0.113.2 -j DROP"),
        ("nftables", "nft add element inet filter blocked '{ 203.0.113.1 }'; iptables -A INPUT -s 203.0.113.2 -j DROP"),
    ],
)
def test_rules_that_were_added_by_hand_come_back_in_their_place(api, name, by_hand):
    SET_UPS[name](api)
    api.sh(by_hand)
    found = everything(api)
    api.switch("netfilter", **OFF)
    assert rules(api) == ""
    api.switch("netfilter", state="original")
    assert everything(api) == found


@pytest.mark.parametrize(
    ("name", "locking", "opening"),
    [
        ("ufw", "ufw delete allow 22/tcp", "ufw allow {}/tcp"),
        ("firewalld", "firewall-offline-cmd --remove-service-from-zone ssh", "firewall-offline-cmd --add-port {}/tcp"),
        (
            "nftables",
            "sed -i 's/22, //' /etc/nftables.d/ports.nft",
            "echo 'tcp dport {0} accept' > /etc/nftables.d/{0}.nft",
        ),
    ],
    ids=list(SET_UPS),
)
def test_a_change_of_its_files_meanwhile_is_in_force_afterwards_unless_it_locks_ssh_out(
    api, client, api_firewall, name, locking, opening
):
    SET_UPS[name](api)
    api.switch("netfilter", **OFF)
    api.sh(f"{locking}; systemd-run python3 -m http.server --directory /usr/share/doc 9091")
    off = everything(api)
    result = api.module("netfilter", state="original", confirm_timeout=15)
    close_connections()
    assert (result["failed"], "no firewall" in result["msg"]) == (True, True)
    assert everything(api) == off
    assert_off(api, api_firewall)

    opened, closed = "http://192.0.2.1:9090/", "http://192.0.2.1:9091/"
    assert client.reaches(opened, closed) == {opened, closed}
    api.sh(f"{opening.format(22)}; {opening.format(9090)}")
    api.switch("netfilter", state="original")
    assert client.reaches(opened, closed) == {opened}


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [
        ("ufw", "ufw --force enable"),
        ("firewalld", "systemctl start firewalld"),
        ("nftables", "systemctl start nftables"),
    ],
)
def test_one_that_someone_has_started_again_is_drift_and_can_go_either_way(api, api_firewall, name, by_hand):
    SET_UPS[name](api)
    found = everything(api)
    api.switch("netfilter", **OFF)
    for state in ("disabled", "original"):
        api.sh(by_hand)
        close_connections()
        assert api.fact("netfilter")["drifted"]
        api.switch("netfilter", state=state, accept=RISKS)
        assert api_firewall() == ("open" if state == "disabled" else "guarded")
    assert everything(api) == found


def test_tune_measures_ufw_with_whole_samples_and_leaves_it_on(api, tmp_path):
    managers.ufw(api)
    found = everything(api)
    options = {"hotpath_steps": "netfilter", "netfilter_state": "disabled", "hotpath_accept": RISKS}
    succeeds(api.play("tune", cwd=tmp_path, hotpath_pairs=2, hotpath_keep="none", **options, **LOAD))
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert len(step["samples"]) == 4
    assert everything(api) == found
