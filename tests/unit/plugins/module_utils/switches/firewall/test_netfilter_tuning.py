"""A tuning's way back, where nobody may be there to answer a refusal."""

import pytest

from plugins.module_utils._system.netfilter import dump
from tests.unit.plugins.module_utils.switches.firewall.model import RULES, Model, refused

BAN = "-A INPUT -s 203.0.113.9/32 -j DROP\n"


def edited(state, rule):
    return Model().switch(state).edit(f"*filter\n:INPUT ACCEPT [0:0]\n{rule}COMMIT\n")


@pytest.mark.parametrize("state", ["disabled", "nftables"])
def test_the_firewall_comes_back_behind_a_ban_that_came_meanwhile(state):
    host = edited(state, BAN)
    host.converge("original", tuning="tuning")
    wanted = dump.parse(RULES.replace("-A INPUT", f"{BAN}-A INPUT", 1), "test")
    assert (host.iptables["iptables-legacy"], host.record.exists) == (wanted, False)


def test_no_other_added_rule_keeps_the_firewall_away_or_is_lost_but_a_user_who_is_there_is_asked():
    rule = "-p tcp -m tcp --dport 7 -j DROP"
    host = edited("disabled", f"-A INPUT {rule}\n")
    with refused("lost_rule_edits"):
        host.converge("original")
    host.converge("original", tuning="tuning")
    earlier = dump.parse(RULES, "test")["filter"].rules["INPUT"]
    assert (host.iptables["iptables-legacy"]["filter"].rules["INPUT"], host.record.exists) == ([*earlier, rule], False)
