"""The moves between the states, with every table and with both old loaders."""

import itertools
from pathlib import Path

import pytest

CASES = Path(__file__).parents[3] / "tests/cases/iptables"
ACCEPT = "open_firewall,lost_nat"
OTHER_TABLES = """
    iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080
    iptables -t mangle -A PREROUTING -p tcp --dport 8080 -j MARK --set-mark 1
    iptables -t raw -A PREROUTING -s 203.0.113.9 -j DROP
    ip6tables -t mangle -P FORWARD DROP
"""
PORT_80 = "http://192.0.2.1/"


def alternatives(api):
    return api.sh("update-alternatives --get-selections | grep '^ip6\\?tables'")


def test_every_move_between_the_four_states_with_every_table(api, client, api_firewall, every_rule):
    api.sh(f"{OTHER_TABLES} netfilter-persistent save")
    rules, pointing = every_rule(), alternatives(api)
    o, n, i, d = "original", "nftables", "iptables_nft", "disabled"
    walk = [o, n, i, d, o, i, n, d, n, o, d, i, o]
    assert set(itertools.pairwise(walk)) == set(itertools.permutations([o, n, i, d], 2))
    assert "open_firewall" in api.refusal("netfilter", state=d, accept="lost_nat")
    for state in walk[1:]:
        assert api.switch("netfilter", state=state, accept=ACCEPT)["changed"]
        assert (every_rule(), every_rule("nft")) == (rules if state == o else [], rules if state == i else [])
        api.sh("systemctl reset-failed; systemctl restart netfilter-persistent")
        assert api_firewall() == ("open" if state == d else "guarded")
        assert bool(client.reaches(PORT_80)) == (state != d)
        assert state == d or ("nf_tables" in api.sh("iptables --version")) == (state == i)
        assert not api.switch("netfilter", state=state, accept=ACCEPT)["changed"]
    assert alternatives(api) == pointing


def test_iptables_stays_in_use_on_the_nft_back_end(api, every_rule):
    assert "slower" in api.switch("netfilter", state="iptables_nft")["printed"]
    api.sh("systemctl restart netfilter-persistent; iptables -t nat -A OUTPUT -p tcp --dport 81 -j REDIRECT")
    rules = every_rule("nft")
    assert not api.switch("netfilter", state="iptables_nft")["changed"]
    assert (every_rule(), every_rule("nft")) == ([], rules)
    assert "lost_nat" in api.refusal("netfilter", state="disabled", accept="open_firewall")
    api.switch("netfilter", state="nftables", accept="unsaved_rules")
    assert "dport 81" in api.sh("nft list table ip hotpath")
    api.switch("netfilter", state="original")
    assert (every_rule(), every_rule("nft")) == (rules, [])


def test_a_native_table_in_the_way_of_iptables_nft_is_not_flushed(api):
    api.sh("nft add table ip filter; nft add chain ip filter theirs '{ type filter hook input priority 0; }'")
    assert "filter" in api.refusal("netfilter", state="iptables_nft")
    assert "theirs" in api.sh("nft list ruleset")


def test_disabled_takes_the_hooks_of_idle_tables_and_no_module_of_the_machine(api):
    api.sh("iptables-nft -t raw -A PREROUTING -j ACCEPT; iptables-nft -t raw -F PREROUTING")
    hook = {"backend": "nft", "family": "ip", "table": "raw", "hook": "prerouting"}
    assert hook in api.fact("netfilter")["hooks"]
    result = api.switch("netfilter", state="disabled", accept=ACCEPT, block_modules=True)
    assert "hook" not in api.sh("nft list ruleset")
    assert "block_modules" in result["warned"]
    assert not [change for change in result["changes"] if "module" in change or "modprobe" in change]


@pytest.mark.parametrize("case", ["string-match", "hashlimit-connlimit", "ipset"])
def test_what_cannot_be_translated_moves_to_iptables_nft_as_it_is(api, firewall, undo, every_rule, case):
    undo.append("iptables-restore /root/empty.rules; nft flush ruleset; sleep 1; ipset destroy")
    api.write("/root/sets", (CASES / "ipset.sets").read_text())
    api.sh("ipset restore < /root/sets")
    firewall((CASES / f"{case}.rules").read_text())
    rules = every_rule()
    way_out = "approximate_rate_limits" if case == "hashlimit-connlimit" else "iptables_nft"
    assert way_out in api.refusal("netfilter", state="nftables")
    result = api.switch("netfilter", state="iptables_nft")
    assert ("throttle" in result["printed"]) == (case == "hashlimit-connlimit")
    assert every_rule("nft") == rules
    api.switch("netfilter", state="original")
    assert every_rule() == rules


def test_an_api_behind_nat_stays_reachable_from_outside(api, client, firewall):
    firewall((CASES / "nat-redirect.rules").read_text())
    result = api.switch("netfilter", state="nftables", health_url="http://127.0.0.1/")
    assert result["after"]["connection_tracking"]["needed_by_rules"]
    assert client.reaches(PORT_80, "http://192.0.2.1:9090/") == {PORT_80}


def test_untracked_ports_can_be_set_changed_and_taken_back(api, client, api_firewall):
    for ports, tracked in [([8080], False), ([8081], True), ("8080,8081", False), ([], True)]:
        assert api.switch("netfilter", state="nftables", untracked_ports=ports)["changed"]
        api.sh("conntrack -D -p tcp --dport 8080 || true")
        assert api_firewall() == "guarded"
        assert ("dport=8080" in api.sh("conntrack -L")) == tracked


@pytest.fixture
def iptables_services(api, undo):
    """Units with the names, program and files of iptables-services, in place of netfilter-persistent."""
    undo.append("""
        systemctl disable --now iptables ip6tables; rm -r /etc/sysconfig /usr/libexec/iptables
        rm /usr/lib/systemd/system/ip*tables.service
        systemctl enable netfilter-persistent; cp -a /root/aliases/. /etc/systemd/system/
        systemctl daemon-reload
    """)
    api.sh("mkdir -p /root/aliases; mv /etc/systemd/system/ip*tables.service /root/aliases/")
    api.sh("systemctl disable netfilter-persistent")
    for tool, family in [("iptables", "v4"), ("ip6tables", "v6")]:
        program = f"/usr/libexec/iptables/{tool}.init"
        api.write(program, f"#!/bin/sh\n{tool}-restore /etc/sysconfig/{tool}\n")
        api.write(f"/etc/sysconfig/{tool}-config", f'{tool.upper()}_SAVE_ON_STOP="no"\n')
        service = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={program} start\n"
        api.write(f"/usr/lib/systemd/system/{tool}.service", f"{service}[Install]\nWantedBy=multi-user.target\n")
        api.sh(f"chmod +x {program}; cp /etc/iptables/rules.{family} /etc/sysconfig/{tool}")
    api.sh("systemctl daemon-reload; systemctl enable --now iptables ip6tables")


def test_iptables_services_is_held_back_and_comes_back(api, api_firewall, iptables_services):
    rules, loaders = api.iptables_rules(), ["iptables.service", "ip6tables.service"]
    assert api.fact("netfilter")["loaded_at_boot_by"] == loaders
    api.sh("sed -i s/no/yes/ /etc/sysconfig/ip6tables-config")
    assert "IP6TABLES_SAVE_ON_STOP in /etc/sysconfig/ip6tables-config" in api.refusal("netfilter", state="nftables")
    api.sh("sed -i s/yes/no/ /etc/sysconfig/ip6tables-config; iptables -D INPUT 1")
    assert "/etc/sysconfig/iptables " in api.refusal("netfilter", state="nftables")
    api.sh("systemctl restart iptables")
    for state, loaded_by in [("nftables", ["hotpath-nftables.service"]), ("disabled", []), ("original", loaders)]:
        assert api.switch("netfilter", state=state, accept=ACCEPT)["after"]["loaded_at_boot_by"] == loaded_by
        api.sh("iptables-restore /root/empty.rules; ip6tables-restore /root/empty.rules; systemctl reset-failed")
        api.sh("systemctl restart iptables ip6tables")
        assert api.iptables_rules() == (rules if state == "original" else [])
        assert api_firewall() == ("open" if state == "disabled" else "guarded")


def test_ufw_counts_only_while_it_is_on(api, undo):
    undo.append("systemctl stop ufw; rm /etc/ufw/ufw.conf")
    api.write("/etc/ufw/ufw.conf", "# ENABLED=yes\nENABLED=no\n")
    api.sh("systemd-run --unit ufw --remain-after-exit true")
    assert api.fact("netfilter")["owners"] == []
    api.write("/etc/ufw/ufw.conf", "ENABLED=yes\r\n")
    assert "by ufw" in api.refusal("netfilter", state="iptables_nft")


def test_rules_behind_the_other_back_ends_command_are_found(api, undo):
    undo.append("update-alternatives --quiet --set iptables /usr/sbin/iptables-legacy")
    api.sh("update-alternatives --set iptables /usr/sbin/iptables-nft")
    assert (CASES / "legacy-warning.rules").read_text().splitlines()[-1] in api.sh("iptables-save 2>&1")
    fact = api.fact("netfilter")
    assert (fact["alternatives"]["iptables"], fact["iptables"]["iptables-legacy"]["filter"]["rules"]) == ("nft", 6)


def test_drift_is_seen_and_mended_and_other_tables_stay(api, api_firewall, undo):
    undo.append("nft delete table inet theirs")
    api.sh("nft add table inet theirs; nft add chain inet theirs kept")
    api.switch("netfilter", state="nftables")
    for drift in ("nft delete table ip hotpath", "iptables-restore /etc/iptables/rules.v4", "rm /etc/hotpath/*"):
        api.sh(drift)
        assert api.fact("netfilter")["drifted"]
        assert api.switch("netfilter", state="nftables")["changed"]
        assert not api.fact("netfilter")["drifted"]
    assert api_firewall() == "guarded"
    api.switch("netfilter", state="original")
    assert api.fact("netfilter")["other_nftables_tables"] == ["inet theirs"]


def test_iptables_nft_and_the_way_back_both_outlast_a_reboot(api, api_firewall, every_rule):
    rules = every_rule()
    for state, kind, backend in [("iptables_nft", "nft", "nf_tables"), ("original", "legacy", "legacy")]:
        api.switch("netfilter", state=state)
        api.reboot()
        assert backend in api.sh("iptables --version")
        assert (every_rule(kind), api_firewall()) == (rules, "guarded")
        assert not api.fact("netfilter")["drifted"]
