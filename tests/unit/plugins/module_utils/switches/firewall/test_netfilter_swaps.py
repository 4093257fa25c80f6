"""What a revert makes of a table that others have changed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._switches.firewall.live.swaps import TableSwap
from plugins.module_utils._system.netfilter import dump, reader, rulesets

CHAINS = ["INPUT", "OUTPUT", "first", "second"]
rules = st.builds(
    "-s 192.0.2.{}/32 -j {}".format, st.integers(1, 6), st.sampled_from(["ACCEPT", "DROP", "first", "second"])
)
policies = st.sampled_from(["ACCEPT", "DROP"])
chains = st.dictionaries(st.sampled_from(CHAINS), st.lists(rules, min_size=1, max_size=4))


def table_of(policy, contents):
    table = dump.Table("filter", {"INPUT": policy, "OUTPUT": "ACCEPT", "first": "-", "second": "-"}, contents)
    return None if table.is_idle else table


tables = st.builds(table_of, policies, chains)


def lacking(one, other):
    return rulesets.lacking({"filter": one} if one else {}, {"filter": other} if other else {})


@given(tables, tables)
def test_an_undisturbed_revert_gives_the_table_back_however_far_the_swap_got(before, after):
    swap = TableSwap("", "iptables-legacy", "filter", before, after)
    assert swap.reverted(after) == swap.reverted(before) == swap.reverted(None) == before


@given(tables, tables, chains)
def test_a_revert_keeps_the_earlier_rules_in_order_and_all_that_was_added(before, after, added):
    old = after.rules if after else {}
    added = {chain: [rule.replace("192.0.2", "203.0.113") for rule in added[chain]] for chain in added}
    live = table_of("ACCEPT", {chain: added.get(chain, []) + old.get(chain, []) for chain in {*added, *old}})
    swap = TableSwap("", "iptables-legacy", "filter", before, after)
    result = swap.reverted(live)
    assert lacking(before, result) == lacking(table_of("ACCEPT", added), result) == []
    for chain, earlier in before.rules.items() if before else ():
        assert [rule for rule in result.rules[chain] if "192.0.2" in rule] == earlier
        if chain in old:
            assert result.rules[chain] == added.get(chain, []) + earlier
    assert swap.reverted(result) == result or not before
    for chain, contents in result.rules.items() if result else ():
        assert {chain, *(rule.split()[-1] for rule in contents)} <= {*result.policies, "ACCEPT", "DROP"}


@pytest.mark.parametrize(
    ("rule", "first", "in_front"),
    [
        ("-s 203.0.113.1/32 -j DROP", [], True),
        (
            "-p tcp -m tcp --dport 22 -j first",
            ["-s 203.0.113.1/32 -j REJECT --reject-with tcp-reset", "-j RETURN"],
            True,
        ),
        ("-j first", ["-j DROP"], False),
        ("-j DROP", [], False),
        ("! -s 203.0.113.1/32 -j DROP", [], False),
        ("-s 192.0.2.0/24 -j ACCEPT", [], False),
        ('-s 192.0.2.0/24 -m comment --comment "was -j DROP" -j ACCEPT', [], False),
    ],
)
def test_of_the_rules_added_to_an_emptied_chain_only_bans_go_in_front(rule, first, in_front):
    earlier = "-s 192.0.2.1/32 -j DROP"
    swap = TableSwap("", "iptables-legacy", "filter", table_of("DROP", {"INPUT": [earlier]}), None)
    result = swap.reverted(table_of("ACCEPT", {"INPUT": [rule], **({"first": first} if first else {})}))
    assert result.rules["INPUT"] == ([rule, earlier] if in_front else [earlier, rule])


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))
def test_no_comment_in_a_listing_becomes_a_rule(comment):
    escaped = f"x{comment}\n-A INPUT -j ACCEPT\n".replace("\\", "\\\\").replace('"', '\\"')
    listing = f'*filter\n:INPUT DROP [0:0]\n-A INPUT -m comment --comment "{escaped}" -j DROP\nCOMMIT\n'
    parsed = reader.parse_listing(listing, dump.BACKENDS["iptables-nft"])
    assert parsed["filter"].rule_count == 1
    assert dump.parse(dump.render(parsed), "test") == parsed


@pytest.mark.parametrize("catch_all", ["-j DROP", "-j ACCEPT"])
def test_a_later_ban_takes_its_exception_to_the_front_but_no_catch_all(catch_all):
    earlier, exception, ban = "-p tcp -j ACCEPT", "-s 203.0.113.1/32 -j ACCEPT", "-s 203.0.113.0/24 -j DROP"
    swap = TableSwap("", "iptables-legacy", "filter", table_of("DROP", {"INPUT": [earlier]}), None)
    result = swap.reverted(table_of("ACCEPT", {"INPUT": [catch_all, exception, ban]}))
    assert result.rules["INPUT"] == [exception, ban, earlier, catch_all]
