"""The way back where the saved file has been edited, and the live rules had more than that file."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._switches.firewall import found
from plugins.module_utils._system.netfilter import dump
from tests.unit.plugins.module_utils.switches.firewall.model import RISKS, SAVED, Model, as_version_2, refused

V4 = SAVED["ip"]
SSH, WEB, DATABASE = (f"INPUT -p tcp -m tcp --dport {port} -j ACCEPT" for port in (22, 80, 5432))
BAN, BLOCK = (f"INPUT -s 203.0.113.{number}/32 -j DROP" for number in (1, 2))
DOCKERS = [
    "FORWARD -j DOCKER-USER",
    "FORWARD -o docker0 -j DOCKER",
    "FORWARD -i docker0 ! -o docker0 -j ACCEPT",
    "DOCKER -d 172.17.0.2/32 ! -i docker0 -o docker0 -p tcp -m tcp --dport 8080 -j ACCEPT",
    "DOCKER-USER -j RETURN",
]
NAT = "*nat\n:POSTROUTING ACCEPT [0:0]\n-A POSTROUTING -s 172.17.0.0/16 ! -o docker0 -j MASQUERADE\nCOMMIT\n"


def text(*rules, forward="ACCEPT"):
    chains = sorted({rule.split()[0] for rule in rules} - {"INPUT", "FORWARD"})
    lines = ["*filter", ":INPUT DROP [0:0]", f":FORWARD {forward} [0:0]", *(f":{one} - [0:0]" for one in chains)]
    return "\n".join([*lines, *(f"-A {rule}" for rule in rules), "COMMIT", ""])


def with_docker(*rules):
    return text(*rules, *DOCKERS, forward="DROP") + NAT


def switched_off(live, before, after, keeps_text=True):
    """Only the rules matter here, so the journal gets them without a daemon."""
    host = Model(text(SSH), saved=before)
    host.can_ask = True
    host.converge("disabled", *RISKS)
    host.record = replace(host.record, found={**host.record.found, "iptables": {"iptables-legacy": live}})
    host.record = host.record if keeps_text else as_version_2(host.record)
    assert (found.text_of(host.record, V4) == before) == keeps_text
    host.saved = {V4: after}
    return host


def returned(*rules, **options):
    host = switched_off(*rules, **options)
    assert (host.converge("original").rest.departures, host.record.exists) == ([], False)
    return host.in_force


def in_force(rules):
    return [dump.parse(rules, "test")]


@pytest.mark.parametrize("keeps_text", [True, False])
@pytest.mark.parametrize("after", [[SSH], [BLOCK, SSH, WEB], [SSH, WEB, DATABASE]])
def test_dockers_rules_come_back_beside_the_edit(after, keeps_text):
    rules = returned(with_docker(SSH, WEB), text(SSH, WEB), text(*after), keeps_text=keeps_text)
    assert rules == in_force(with_docker(*after))


def test_a_new_rule_stands_to_dockers_as_it_would_after_a_boot():
    last, own = "FORWARD -j REJECT --reject-with icmp-port-unreachable", "DOCKER-USER -s 203.0.113.2/32 -j DROP"
    rules = returned(with_docker(SSH), text(SSH), text(SSH, last, own))
    assert rules == in_force(text(SSH, own, *DOCKERS, last, forward="DROP") + NAT)


def test_the_files_rules_in_dockers_chain_stay_if_only_another_table_is_edited():
    own = "DOCKER-USER -s 203.0.113.2/32 -j DROP"
    raw = "*raw\n:PREROUTING ACCEPT [0:0]\n-A PREROUTING -s 203.0.113.3/32 -j DROP\nCOMMIT\n"
    rules = returned(with_docker(SSH, own), text(SSH, own), text(SSH, own) + raw)
    assert rules == in_force(with_docker(SSH, own) + raw)


def test_a_ban_that_was_never_saved_comes_back_too():
    assert returned(text(BAN, SSH, WEB), text(SSH, WEB), text(SSH)) == in_force(text(BAN, SSH))


def test_an_opening_that_was_never_saved_gives_way_to_a_new_block_and_is_named():
    host = switched_off(with_docker(DATABASE, SSH), text(SSH), text(SSH, BLOCK))
    assert DATABASE in " ".join(host.converge("original").plan.warnings)
    assert host.in_force == in_force(with_docker(SSH, BLOCK))


def test_a_rule_that_the_file_spelt_differently_does_not_outlast_its_removal():
    before = text(SSH, "INPUT -p tcp --dport http -j ACCEPT")
    host = switched_off(text(SSH, WEB), before, text(SSH))
    host.record.found.pop("saved rules")
    host.converge("original")
    assert host.in_force == in_force(text(SSH))


def test_a_block_goes_only_by_name_and_docker_is_not_blamed():
    host = switched_off(with_docker(BAN, SSH), text(BAN, SSH), text(SSH))
    with refused("unguarded_boot", f" lacks -A {BAN}. ", "removed_rules"):
        host.converge("original")
    host.converge("original", "removed_rules")
    assert host.in_force == in_force(with_docker(SSH))


def test_the_advice_for_a_file_that_cannot_be_read_keeps_the_edit():
    host = switched_off(with_docker(SSH, WEB), text(SSH, WEB), text(SSH))
    host.can_ask = False
    with refused("unguarded_boot", f"-A {WEB}. ", "'systemctl restart netfilter-persistent'"):
        host.converge("original")


@pytest.mark.parametrize("keeps_text", [True, False])
def test_a_file_that_has_lost_its_policy_is_not_loaded_unasked(keeps_text):
    host = switched_off(with_docker(SSH), text(SSH), text(SSH).replace("DROP", "ACCEPT"), keeps_text)
    with refused("unguarded_boot", "-P INPUT DROP. "):
        host.converge("original")


def test_the_file_goes_to_the_back_end_that_the_boot_loads_it_into():
    host = Model(text(SSH, WEB), "iptables-nft")
    host.can_ask, host.iptables = True, {"iptables-legacy": dump.parse(text(BAN), "test"), **host.iptables}
    host.converge("disabled", *RISKS)
    host.saved = {V4: text(SSH)}
    host.converge("original")
    assert [host.iptables[f"iptables-{kind}"] for kind in ("nft", "legacy")] == in_force(text(SSH)) + in_force(
        text(BAN)
    )


@pytest.mark.parametrize(
    ("by_hand", "block"),
    [
        ("INPUT -i docker0 -p tcp -m tcp --dport 5432 -j ACCEPT", DATABASE.replace("ACCEPT", "DROP")),
        ("DOCKER-USER -p tcp -m tcp --dport 8080 -j ACCEPT", BLOCK.replace("INPUT", "DOCKER-USER")),
        ("FORWARD -i wg0 -j ACCEPT", BLOCK.replace("INPUT", "DOCKER-USER")),
    ],
)
def test_an_opening_by_hand_does_not_pass_for_dockers(by_hand, block):
    own = BAN.replace("INPUT", "DOCKER-USER")
    rules = returned(with_docker(by_hand, SSH, own), text(SSH, own), text(SSH, own, block))
    assert rules == in_force(with_docker(SSH, own, block))


@pytest.mark.parametrize("keeps_text", [True, False])
@pytest.mark.parametrize("is_cleaned", [True, False])
def test_a_files_stale_copy_of_dockers_rules_counts_for_nothing(keeps_text, is_cleaned):
    def stale(*rules):
        return with_docker(*rules).replace("172.17.0.2", "172.17.0.9").replace("docker0", "br-0123456789ab")

    after = text(SSH, forward="DROP") if is_cleaned else stale(SSH)
    assert returned(with_docker(SSH, WEB), stale(SSH, WEB), after, keeps_text=keeps_text) == in_force(with_docker(SSH))


def test_what_was_added_by_hand_goes_by_name_with_the_chain_that_it_needs():
    jump, inside = "INPUT -i eth0 -j LISTED", BAN.replace("INPUT", "LISTED")
    by_hand = ["INPUT -i eth1 -j LISTED", BLOCK.replace("INPUT", "LISTED")]
    host = switched_off(text(*by_hand, jump, inside, SSH), text(jump, inside, SSH), text(SSH))
    warnings = " ".join(host.converge("original", "removed_rules").plan.warnings)
    assert (host.in_force, by_hand[0] in warnings) == (in_force(text(SSH)), True)


def test_a_ban_stays_ahead_of_a_rule_that_has_moved_up():
    assert returned(text(SSH, BAN, WEB), text(SSH, WEB), text(WEB, SSH)) == in_force(text(BAN, WEB, SSH))


def test_a_new_comment_makes_no_new_block():
    commented = BLOCK.replace("-j", "-m comment --comment abuse -j")
    rules = returned(text(DATABASE, BLOCK, SSH), text(BLOCK, SSH), text(commented, SSH, WEB))
    assert rules == in_force(text(DATABASE, commented, SSH, WEB))


@given(st.permutations(range(8)), st.sets(st.integers(0, 7)), st.sets(st.integers(0, 11)))
def test_the_file_is_in_force_in_its_order_and_no_block_is_lost(order, saved, edited):
    def rule(number):
        return f"INPUT -p tcp -m tcp --dport {1000 + number} -j {'DROP' if number % 2 else 'ACCEPT'}"

    before = [rule(one) for one in order if one in saved]
    after = [rule(one) for one in (*order, *range(8, 12)) if one in edited and (one in saved or one > 7)]
    host = switched_off(with_docker(SSH, *map(rule, order)), text(SSH, *before), text(SSH, *after))
    host.converge("original", "removed_rules")
    (tables,) = host.in_force
    live = [f"INPUT {one}" for one in tables["filter"].rules.pop("INPUT")]
    assert [one for one in live if one in (*before, *after)] == after
    assert set(live) - set(after) == {SSH, *(rule(one) for one in order if one not in saved)}
    assert [tables] == in_force(with_docker())
