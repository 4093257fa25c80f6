"""What stands in the way of switching a manager off, and the advice that comes with it."""

import pytest

from tests.support import managers
from tests.support.firewall_trials import before_the_confirmation
from tests.support.managers import RISKS, everything, rules

OFF = {"state": "disabled", "accept": RISKS}


def test_nftables_service_stays_without_its_own_risk(api, api_firewall, bare):
    managers.nftables(api)
    api.sh("iptables -A INPUT -s 203.0.113.2 -j DROP")
    result = api.switch("netfilter", state="disabled", accept="open_firewall")
    assert "native_firewall" in result["warned"]
    assert (result["tracking_held_by"], api_firewall()) == (["the nftables table inet filter"], "guarded")
    assert result["after"]["connection_tracking"]["active"]
    assert "state=original" in api.refusal("netfilter", **OFF)
    api.switch("netfilter", state="original")
    api.switch("netfilter", **OFF)
    assert api_firewall() == "open"


def test_nftables_service_takes_no_other_programs_table_or_unit_along(api, bare):
    managers.nftables(api)
    api.sh("nft add table inet netavark; nft add chain inet netavark c")
    assert "Podman" in api.refusal("netfilter", **OFF)
    api.sh("nft delete table inet netavark; systemd-run --unit bound -p PartOf=nftables.service sleep infinity")
    assert "bound.service" in api.refusal("netfilter", **OFF)
    api.sh("systemctl stop bound")
    api.switch("netfilter", **OFF)
    api.sh("nft add table inet later; nft add chain inet later c; iptables -t mangle -A INPUT -j MARK --set-mark 1")
    api.switch("netfilter", state="original")
    assert ("table inet later" in rules(api), "--set-xmark" in rules(api)) == (True, True)


@pytest.mark.parametrize(
    ("name", "breaking"),
    [("nftables", "echo nonsense >> /etc/nftables.conf"), ("fail2ban", "echo nonsense > /etc/fail2ban/jail.local")],
)
def test_one_that_could_not_start_again_is_not_stopped(api, bare, name, breaking):
    getattr(managers, name)(api)
    api.sh(breaking)
    found = everything(api)
    assert "reverted" in api.refusal("netfilter", **OFF)
    assert everything(api) == found


def test_firewallds_runtime_changes_are_named_and_the_advice_keeps_them(api, bare):
    managers.firewalld(api)
    api.sh("""
        firewall-cmd --permanent --new-ipset bad --type hash:ip; firewall-cmd --reload
        firewall-cmd --add-port 7000/udp; firewall-cmd --ipset bad --add-entry 203.0.113.4
        firewall-cmd --zone internal --add-interface eth9
    """)
    message = api.refusal("netfilter", **OFF)
    for difference in ("public: ports 7000/udp", "bad: entries 203.0.113.4", "internal: interfaces eth9"):
        assert f"{difference} (runtime only)" in message
    api.sh("firewall-cmd --runtime-to-permanent; firewall-cmd --permanent --add-masquerade; firewall-cmd --reload")
    assert "lost_nat" in api.refusal("netfilter", **OFF)
    assert "open_routing" in api.refusal("netfilter", state="disabled", accept=[*RISKS, "lost_nat"])
    found = everything(api)
    api.switch("netfilter", state="disabled", accept=[*RISKS, "lost_nat", "open_routing"])
    api.switch("netfilter", state="original")
    assert everything(api) == found
    assert "203.0.113.4" in found[1]


@pytest.mark.parametrize("setting", ["CleanupOnExit=no", "FirewallBackend=iptables"])
def test_firewalld_with_other_settings(api, api_firewall, bare, setting):
    managers.firewalld(api)
    edit = f"sed -i 's/^{setting.partition('=')[0]}=.*/{setting}/' /etc/firewalld/firewalld.conf"
    api.sh(f"{edit}; systemctl restart firewalld")
    found = everything(api)
    api.switch("netfilter", state="disabled", accept=[*RISKS, "lost_nat"])
    # With iptables, firewalld also makes ebtables' tables, and leaves them empty.
    left = api.sh("nft list ruleset | grep -Ev '^table bridge|chain .* \\{$|policy accept;$|^\\s*\\}?$' || true")
    assert (left, api_firewall()) == ("", "open")
    api.switch("netfilter", state="original")
    assert (everything(api), api_firewall()) == (found, "guarded")


def test_live_rules_of_one_that_does_not_run_are_refused_and_the_advice_works(api, api_firewall, bare):
    managers.nftables(api)
    managers.fail2ban(api, "iptables-multiport")
    api.sh("systemctl stop nftables; nft -f /etc/nftables.conf")
    assert "'systemctl start nftables.service'" in api.refusal("netfilter", **OFF)
    api.sh("systemctl stop fail2ban; systemctl start nftables; iptables -N f2b-sshd; iptables -A INPUT -j f2b-sshd")
    assert "'systemctl start fail2ban.service'" in api.refusal("netfilter", **OFF)
    api.sh("systemctl start fail2ban")
    managers.await_ban(api)
    api.switch("netfilter", **OFF)
    assert (rules(api), api_firewall()) == ("", "open")


SET_ASIDE = "/var/lib/hotpath/inet+filter.nft"


def test_a_revert_sets_a_rule_that_no_longer_loads_aside_on_disk(api, api_firewall, bare, tmp_path):
    spare = "ip link add spare type veth"
    managers.nftables(api)
    api.sh(f"{spare}; nft insert rule inet filter input iif spare udp dport 7001 drop")
    flags = before_the_confirmation(tmp_path, "ip link delete spare")
    result = api.module("netfilter", *flags, **OFF, health_url="http://127.0.0.1:8080/broken", health_retries=0)
    assert (result["failed"], f"Correct {SET_ASIDE}" in result["msg"], api_firewall()) == (True, True, "guarded")
    api.sh(f"{spare}; nft -f {SET_ASIDE}")
    assert "udp dport 7001 drop" in rules(api)


def test_a_ufw_that_could_not_start_again_stays_on(api, api_firewall, bare):
    managers.ufw(api)
    api.write("/etc/ufw/after.init", '#!/bin/sh\n[ "$1" != start ]\n')
    api.sh("chmod +x /etc/ufw/after.init")
    found = everything(api)
    assert "not start" in api.module("netfilter", **OFF)["msg"]
    assert (everything(api), api_firewall()) == (found, "guarded")


def test_a_changed_nftables_conf_in_the_shape_of_iptables_comes_back_changed(api, bare):
    chain = "chain INPUT {\ntype filter hook input priority 0\nip saddr 203.0.113.1 drop\n}"
    api.write("/etc/nftables.conf", f"flush ruleset\ntable ip filter {{\n{chain}\n}}\n")
    api.sh("systemctl enable --now nftables")
    api.switch("netfilter", **OFF)
    api.sh("sed -i 's/.*113.1 drop/&\\nip saddr 203.0.113.2 drop/' /etc/nftables.conf")
    api.switch("netfilter", state="original")
    assert all(f"203.0.113.{number}/32 -j DROP" in rules(api) for number in (1, 2))


BLOCKLIST_HOOK = """#!/bin/sh
set -e
rule='INPUT -m set --match-set blocked src -j DROP'
case $1 in
    start) ipset create blocked hash:ip; ipset add blocked 203.0.113.9; iptables -I $rule;;
    stop) iptables -D $rule; ipset destroy blocked;;
esac
"""


def test_ufw_with_a_hook_that_makes_and_destroys_a_set_is_reverted_and_comes_back(api, api_firewall, bare, tmp_path):
    api.install("ufw")
    api.write("/etc/ufw/after.init", BLOCKLIST_HOOK)
    api.sh("chmod +x /etc/ufw/after.init")
    managers.ufw(api)
    found = everything(api)
    failed = api.module("netfilter", **OFF, health_url="http://127.0.0.1:8080/broken", health_retries=0)
    assert (failed["failed"], everything(api), api_firewall()) == (True, found, "guarded")
    api.switch("netfilter", **OFF)
    assert api.sh("ipset list -name") == "blocked"
    api.switch("netfilter", state="original")
    assert (everything(api), api_firewall()) == (found, "guarded")


def test_a_firewalld_that_is_gone_is_not_reported_as_back_and_its_direct_rules_are_refused(api, bare):
    managers.firewalld(api)
    api.switch("netfilter", **OFF)
    api.sh("systemctl mask firewalld")
    assert "masked" in api.refusal("netfilter", state="original")
    api.sh("systemctl unmask firewalld")
    api.switch("netfilter", state="original")
    assert api.sh("firewall-cmd --state") == "running"
    api.sh("firewall-cmd --permanent --direct --add-chain ipv4 filter own; firewall-cmd --reload")
    assert "direct rules" in api.refusal("netfilter", **OFF)


def test_ufw_beside_the_legacy_back_end_and_with_a_hand_written_setting(api, api_firewall, bare):
    api.sh("for tool in iptables ip6tables; do update-alternatives --set $tool /usr/sbin/$tool-legacy; done")
    managers.ufw(api)
    api.sh("""printf 'LOGLEVEL=low\\nENABLED="yes" # ours' > /etc/ufw/ufw.conf""")
    found = everything(api)
    api.switch("netfilter", **OFF)
    assert api_firewall() == "open"
    api.switch("netfilter", state="original")
    assert (everything(api), api_firewall()) == (found, "guarded")


@pytest.mark.parametrize("is_loaded_at_boot", [True, False])
def test_ipsets_stay_and_one_that_a_boot_has_lost_is_made_again(api, api_firewall, is_loaded_at_boot):
    api.sh("""
        ipset create blocked hash:ip; ipset add blocked 198.18.0.4; ipset save > /etc/iptables/ipsets
        sed -i '/ -s 198.18./d; /-i lo/i -A INPUT -m set --match-set blocked src -j DROP' /etc/iptables/rules.v4
        iptables-restore /etc/iptables/rules.v4
    """)
    if is_loaded_at_boot:
        plugin = "/usr/share/netfilter-persistent/plugins.d/10-ipset"
        api.write(plugin, '#!/bin/sh\n[ "$1" != start ] || ipset restore -exist < /etc/iptables/ipsets\n')
        api.sh(f"chmod +x {plugin}")
    found = everything(api)
    api.switch("netfilter", state="disabled", accept="open_firewall")
    # A container's sets outlive its boot.
    api.sh("ipset test blocked 198.18.0.4; ipset destroy")
    api.reboot()
    assert (api.sh("ipset list -name"), api_firewall()) == ("blocked" * is_loaded_at_boot, "open")
    api.switch("netfilter", state="original")
    assert (everything(api), api_firewall()) == (found, "guarded")
