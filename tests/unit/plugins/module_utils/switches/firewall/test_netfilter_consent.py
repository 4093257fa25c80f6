"""What a move would change beyond what was asked: routing, unusual packets, and the rules that others add later."""

from dataclasses import replace

import pytest

from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall.planner import plan
from tests.unit.plugins.module_utils.switches.firewall.model import EVERY_RISK, RULES, Model, refused

SAME = "The same packets pass"


def rules(*lines, forward="ACCEPT", table="filter"):
    policies = f":INPUT ACCEPT [0:0]\n:FORWARD {forward} [0:0]\n:more - [0:0]\n"
    return f"*{table}\n{policies}" + "".join(f"-A {line}\n" for line in lines) + "COMMIT\n"


@pytest.mark.parametrize(("rate", "burst", "differs"), [(1000, 5, True), (500, 5, False), (5, 1, False)])
def test_a_limit_that_is_faster_than_the_timer_tick_needs_the_same_risk_as_a_hashlimit(rate, burst, differs):
    host = Model(rules(f"INPUT -m limit --limit {rate}/sec --limit-burst {burst} -j ACCEPT", "INPUT -j DROP"))
    if differs:
        with refused("approximate_rate_limits", f"--limit {rate}/sec"):
            host.plan("nftables")
    assert (SAME in " ".join(host.plan("nftables", accept=["approximate_rate_limits"]).gives_up)) != differs


@pytest.mark.parametrize(
    ("command", "rule", "differences"),
    [
        ("iptables-legacy", "-s 192.0.2.1/32 -j DROP", ["The same"]),
        ("iptables-nft", "-p tcp -m tcp --dport 22 -j DROP", ["A packet", "A TCP"]),
        ("ip6tables-nft", "-p ipv6-icmp -j DROP", ["The same"]),
        ("ip6tables-legacy", "-p ipv6-icmp -j DROP", ["An IPv6"]),
        ("ip6tables-legacy", "-p tcp -m tcp --dport 22 -m conntrack --ctstate NEW -j DROP", ["A packet", "An IPv6"]),
    ],
)
def test_the_same_packets_are_said_to_pass_only_where_no_difference_applies(command, rule, differences):
    move = Model(rules(f"INPUT {rule}"), command).plan("nftables")
    assert [" ".join(line.split()[:2]) for line in move.gives_up[1:]] == differences
    assert int(move.returns["details"][-1].split()[2]) >= 1


@pytest.mark.parametrize("state", ["nftables", "iptables_nft"])
@pytest.mark.parametrize(
    ("text", "evaded"),
    [
        (rules("FORWARD -p tcp -m tcp --dport 25 -j DROP"), True),
        (rules("FORWARD -j more", "FORWARD -i eth1 -j ACCEPT", "more -p udp -j DROP", forward="DROP"), True),
        (rules("FORWARD ! -p tcp -j ACCEPT", forward="DROP"), True),
        (rules("FORWARD -p tcp -m tcp --dport 25 -j DROP", "FORWARD -p tcp -j ACCEPT", forward="DROP"), False),
        (rules("FORWARD -p tcp -j ACCEPT", "FORWARD -s 2001:db8::/32 -j DROP"), False),
        (rules("INPUT -j more", "more -p tcp -m tcp --dport 25 -j DROP"), False),
    ],
)
def test_no_risk_lets_an_authentication_header_carry_a_packet_past_a_rule(state, text, evaded):
    assert "(AH)" not in " ".join(Model(text, "ip6tables-nft").plan(state).gives_up)
    host = Model(text, "ip6tables-legacy")
    if evaded:
        with refused(None, "-t filter -A ", "(AH)"):
            host.plan(state, accept=EVERY_RISK)
    else:
        assert "(AH)" in " ".join(host.plan(state).gives_up)


@pytest.mark.parametrize("state", ["nftables", "iptables_nft"])
def test_a_host_that_uses_ah_keeps_its_legacy_rules(state):
    observed = replace(Model(RULES, "ip6tables-legacy").observe(), uses_ah=True)
    with refused(None, "(AH)"):
        plan(observed, Request(state, {"accept": EVERY_RISK}), Record())


def test_an_opening_that_was_added_under_the_translation_is_said_to_open_nothing():
    host = Model().switch("nftables").edit(rules("INPUT -p tcp -m tcp --dport 80 -j ACCEPT"))
    with refused("lost_rule_edits", "--dport 80 -j ACCEPT", "opens nothing"):
        host.plan("nftables")


def test_whatever_runs_iptables_later_stops_a_translation_and_no_repair():
    host = Model()
    observe = host.observe
    host.observe = lambda: replace(observe(), callers=["/etc/cron.d/allow"])
    with refused("later_rules", "/etc/cron.d/allow", "state=iptables_nft"):
        host.converge("nftables")
    assert host.plan("iptables_nft").on_trial
    host.converge("nftables", "later_rules")
    host.script = ""
    assert host.converge("nftables").plan.protects
