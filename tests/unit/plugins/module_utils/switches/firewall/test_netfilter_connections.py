"""A firewall that returns must know the connections that were opened while it was away."""

import pytest

from plugins.module_utils._system.netfilter import rulesets
from tests.unit.plugins.module_utils.switches.firewall.model import NAT, RULES, Model

STATEFUL = RULES.replace("-A INPUT", "-A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT\n-A INPUT")
UNTRACKED = "*raw\n:PREROUTING ACCEPT [0:0]\n-A PREROUTING -p udp -m udp --dport 53 -j NOTRACK\nCOMMIT\n"


def test_a_flip_to_disabled_blocks_nothing_keeps_tracking_on_and_is_undone_exactly():
    plan = Model(STATEFUL).plan("disabled")
    (swap,) = plan.flips_in_service
    assert plan.forgets_connections
    assert rulesets.need_tracking({swap.command: {"filter": swap.after}})
    assert (set(swap.after.base_policies.values()), set(swap.after.rules) & set(swap.after.base_policies)) == (
        {"ACCEPT"},
        set(),
    )
    assert swap.reverted(swap.after) == swap.before


@pytest.mark.parametrize(
    ("rules", "state"), [(RULES, "disabled"), (STATEFUL, "nftables"), (STATEFUL + NAT, "nftables")]
)
def test_where_tracking_never_stops_or_never_ran_the_change_is_flipped_as_it_is(rules, state):
    plan = Model(rules).plan(state)
    assert (plan.forgets_connections, plan.flips_in_service) == (False, plan.live)


@pytest.mark.parametrize(
    "planned",
    [
        lambda: Model(STATEFUL + NAT).plan("disabled"),
        lambda: Model(STATEFUL + UNTRACKED).plan("disabled"),
        lambda: Model(STATEFUL).switch("nftables").plan("disabled"),
        lambda: Model(STATEFUL).plan("nftables", untracked_ports=[22]),
    ],
    ids=["NAT", "an exemption", "a translation", "untracked ports"],
)
def test_a_change_whose_connections_cannot_be_spared_is_not_flipped_in_service(planned):
    assert (planned().forgets_connections, planned().flips_in_service) == (True, [])
