"""What a manager's files give now, joined with what was only in the kernel."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._switches.firewall.managers import merge_plan
from plugins.module_utils._switches.firewall.managers.merge_plan import Past, joined, lacking
from plugins.module_utils._system.netfilter import snapshot_parser

NATIVE, IPTABLES = "inet filter", "iptables-nft filter"


def native(rules, policy="drop", elements=(), hook="input", more=""):
    held = "\t\telements = { " + ",\n\t\t\t     ".join(elements) + " }\n" if elements else ""
    body = "".join(f"\t\t{rule}\n" for rule in rules)
    return (
        f"table inet filter {{\n\tset bad {{\n\t\ttype ipv4_addr\n{held}\t}}\n\n{more}"
        f"\tchain input {{\n\t\ttype filter hook {hook} priority filter; policy {policy};\n{body}\t}}\n}}\n"
    )


def iptables(rules, policy="DROP", own=None):
    lines = ["*filter", f":INPUT {policy} [0:0]", *[":own - [0:0]"] * (own is not None)]
    lines += [*(f"-A INPUT {rule}" for rule in rules), *(f"-A own {rule}" for rule in own or ()), "COMMIT"]
    return "".join(f"{line}\n" for line in lines)


def of_ports(key, ports):
    """Even ports are open, and odd ones blocked."""
    if key == NATIVE:
        return {key: native([f"tcp dport {one} {'drop' if one % 2 else 'accept'}" for one in ports])}
    return {key: iptables([f"-p tcp --dport {one} -j {'DROP' if one % 2 else 'ACCEPT'}" for one in ports])}


def ports_in(key, tables):
    rules = snapshot_parser.parse(key, tables[key]).rules.values()
    return [int(word) for its in rules for rule in its for word in rule.split() if word.isdigit()]


def past_of(key, live, baseline):
    return Past(live, {}, baseline) if key == NATIVE else Past({}, live, baseline)


keys, ports = st.sampled_from([NATIVE, IPTABLES]), st.lists(st.integers(1, 12), unique=True)


@given(keys, ports, ports)
def test_with_unchanged_files_the_live_rules_come_back_exactly(key, live, files):
    assert joined(past_of(key, of_ports(key, live), of_ports(key, files)), of_ports(key, files)) == of_ports(key, live)


@given(keys, ports, ports, ports)
def test_changed_files_take_effect_and_what_was_added_by_hand_stays(key, live, files, changed):
    changed = [*changed, 13]
    past = past_of(key, of_ports(key, live), of_ports(key, files))
    wanted = joined(past, of_ports(key, changed))
    found, by_hand = ports_in(key, wanted), [one for one in live if one not in (*files, *changed)]
    assert [one for one in found if one in changed] == changed
    assert [one for one in found if one not in changed] == by_hand
    assert lacking(past, of_ports(key, changed), wanted) == {}
    assert len(lacking(past, of_ports(key, changed), of_ports(key, changed)).get(key, [])) == len(by_hand)


@pytest.mark.parametrize("key", [NATIVE, IPTABLES])
@pytest.mark.parametrize(("by_hand", "new", "order"), [(3, 4, [2, 3, 4, 6]), (4, 3, [2, 3, 4, 6])])
def test_where_both_added_a_rule_in_one_place_the_block_comes_first(key, by_hand, new, order):
    past = past_of(key, of_ports(key, [2, by_hand, 6]), of_ports(key, [2, 6]))
    assert ports_in(key, joined(past, of_ports(key, [2, new, 6]))) == order


@pytest.mark.parametrize("key", [NATIVE, IPTABLES])
def test_a_new_block_also_comes_before_an_exception_that_was_added_with_a_ban(key):
    past = past_of(key, of_ports(key, [2, 4, 5, 6]), of_ports(key, [2, 6]))
    assert ports_in(key, joined(past, of_ports(key, [2, 3, 8, 6]))) == [2, 3, 4, 5, 8, 6]


@pytest.mark.parametrize("key", [NATIVE, IPTABLES])
def test_a_second_try_does_not_take_the_first_ones_files_for_rules_by_hand(key):
    past = Past({}, of_ports(key, [2, 4, 3]), baseline=of_ports(key, [2]), latest=of_ports(key, [2, 4]))
    assert ports_in(key, joined(past, of_ports(key, [2]))) == [2, 3]


def test_a_table_that_the_files_no_longer_make_goes_and_one_that_they_never_made_stays():
    tables = of_ports(NATIVE, [1])
    assert (joined(Past(tables, {}, tables), {}), joined(Past(tables, {}, {}), {})) == ({}, tables)


def test_a_table_that_a_daemon_has_emptied_under_its_drop_policy_gets_its_rules_back():
    live = {IPTABLES: iptables(["-j own", "-p tcp --dport 22 -j ACCEPT"], own=["-s 203.0.113.1/32 -j DROP"])}
    assert joined(Past(live=live), {IPTABLES: iptables([])}) == live


def test_without_a_baseline_the_files_win_in_their_chains_and_the_difference_is_told():
    live, files = iptables(["-j own", "-j LOG"], own=["-j ACCEPT"]), iptables(["-j own"], own=["-j DROP"])
    past = Past(of_ports(NATIVE, [2, 4]), {IPTABLES: live})
    loaded = {**of_ports(NATIVE, [2]), IPTABLES: files}
    wanted = joined(past, loaded)
    assert wanted == {**loaded, IPTABLES: iptables(["-j own", "-j LOG"], own=["-j DROP"])}
    assert lacking(past, loaded, wanted) == {
        NATIVE: ["inet filter, chain input: tcp dport 4 accept"],
        IPTABLES: ["iptables-nft filter, own: -j ACCEPT"],
    }


BLOCKING = "\tchain bans {\n\t\tip saddr @bad drop\n\t}\n"


@pytest.mark.parametrize(
    ("listing", "strength"),
    [
        (native([]), 2),
        (native(["jump bans"], "accept", more=BLOCKING), 2),
        (native(["ct state vmap { established : accept, invalid : drop }"], "accept"), 2),
        (native([], "accept", more=BLOCKING), 1),
        (native([], hook="forward"), 1),
        (native([], "accept", ["203.0.113.1"]), 0),
        (native(['accept comment "no drop here"'], "accept"), 0),
        (native([], more="\tflags dormant\n"), 0),
    ],
)
def test_what_counts_as_protection(listing, strength):
    assert merge_plan.strength({NATIVE: listing}) == strength


endings = st.sampled_from(["", " . 22", " : jump a"]) | st.text("a,{} ", min_size=1, max_size=4).map(
    ' comment "{}"'.format
)
elements = st.builds("10.0.0.{}{}".format, st.integers(0, 9), endings)
rules = st.sampled_from(["drop", 'log prefix "a, {"', "jump {\n\t\t\taccept\n\t\t}", "tcp dport { 1, 2 } accept"])


@given(st.lists(rules), st.lists(elements))
def test_a_listing_is_read_whole_and_written_back(its_rules, its_elements):
    table = snapshot_parser.parse(NATIVE, native(its_rules, elements=its_elements, more='\tcomment "ours"\n'))
    assert (table.rules.get("chain input", []), table.rules.get("set bad", [])) == (its_rules, its_elements)
    assert snapshot_parser.parse(NATIVE, snapshot_parser.render(NATIVE, table)) == table


BAN, WEB, SSH = "-s 203.0.113.1/32 -j DROP", "-p tcp --dport 80 -j ACCEPT", "-p tcp --dport 22 -j ACCEPT"
GUEST, SHUT = "-s 198.51.100.0/24 -j ACCEPT", "-p tcp --dport 9090 -j DROP"


@pytest.mark.parametrize(
    ("live", "files", "wanted", "told"),
    [
        (iptables([GUEST, SSH]), iptables([SSH, SHUT]), iptables([SSH, SHUT]), [f"INPUT: {GUEST}"]),
        (
            iptables(["-j own", SSH], own=[BAN, GUEST]),
            iptables([SSH, SHUT]),
            iptables(["-j own", SSH, SHUT], own=[BAN]),
            [f"own: {GUEST}"],
        ),
        (iptables([SSH, BAN, GUEST]), iptables([SSH, WEB, SHUT]), iptables([SSH, BAN, WEB, SHUT]), [f"INPUT: {GUEST}"]),
        (
            iptables([GUEST, SSH]),
            iptables([SSH, "-j own"], own=[SHUT]),
            iptables([SSH, "-j own"], own=[SHUT]),
            [f"INPUT: {GUEST}"],
        ),
        (iptables([SSH, GUEST]), iptables([SHUT, SSH]), iptables([SHUT, SSH, GUEST]), []),
        (iptables([WEB, SSH]), iptables([SSH, SHUT]), iptables([WEB, SSH, SHUT]), []),
        (iptables([GUEST, SSH]), iptables([SSH, WEB]), iptables([GUEST, SSH, WEB]), []),
    ],
)
def test_an_accept_by_hand_stays_out_and_is_told_only_where_it_could_override_a_new_block(live, files, wanted, told):
    baseline, loaded = {IPTABLES: iptables([SSH])}, {IPTABLES: files}
    first = Past({}, {IPTABLES: live}, baseline)
    for past in (first, Past(first.live, {IPTABLES: wanted}, baseline, loaded)):
        assert joined(past, loaded) == {IPTABLES: wanted}
        assert lacking(past, loaded, {IPTABLES: wanted}).get(IPTABLES, []) == [f"{IPTABLES}, {one}" for one in told]


@pytest.mark.parametrize("by_hand", ["tcp dport 80 accept", "tcp dport 80 return", "tcp dport 80 jump open"])
def test_a_new_address_in_a_blocklist_is_a_new_block(by_hand):
    def having(rules, *banned):
        return {
            NATIVE: native([*rules, "ip saddr @bad drop"], elements=banned, more="\tchain open {\n\t\taccept\n\t}\n")
        }

    past, loaded = Past(having([by_hand]), {}, having([])), having([], "203.0.113.1")
    assert lacking(past, loaded, joined(past, loaded)) == {NATIVE: [f"inet filter, chain input: {by_hand}"]}


@pytest.mark.parametrize(("rule", "stays"), [("ip saddr @bad accept", False), ("ip saddr != @bad accept", True)])
def test_an_address_by_hand_counts_as_an_accept_where_its_set_lets_packets_in(rule, stays):
    past = Past({NATIVE: native([rule], elements=["203.0.113.1"])}, {}, {NATIVE: native([rule])})
    assert ("203.0.113.1" in joined(past, {NATIVE: native([rule, "tcp dport 9090 drop"])})[NATIVE]) == stays
