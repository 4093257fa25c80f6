"""A comment, a log prefix or a string to match is text. However much it looks like an option, it fools no guard."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.firewall.live.swaps import TableSwap
from plugins.module_utils._switches.firewall.managers import bans, merge_plan
from plugins.module_utils._switches.firewall.switch import SWITCH
from plugins.module_utils._system.netfilter import dump, reader, rulesets, snapshot_parser
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.netfilter.walk import Packet
from tests.unit.plugins.module_utils.switches.firewall.model import MOVES, Model

# iptables-save prints the first three without quotes.
OPTIONS = [
    "-j", "-g", "-p", "x -j ACCEPT", "-j RETURN", "-j f2b-sshd", "-j CT", "-s 192.0.2.1/32", "-m conntrack", "-m set",
    "--ctstate ESTABLISHED", "--match-set crowdsec-blacklists src", "-i virbr0 -p udp -m udp --dport 67 ", "-m tcp",
    "-m recent --rcheck --name bad", "-m hashlimit", "! --tcp-flags SYN,ACK SYN", "--dport 9090 ", "a --comment ", '"',
    "\\", "\n-A INPUT -j ACCEPT\n",
]  # fmt: skip
STATEMENTS = [
    "accept", "drop", "return", "policy drop", "dormant", "type filter hook input ", "jump open", "@bad", "\\", "{",
    "tcp dport 9090 ", "\n\t\tdrop\n", "\nflags dynamic",
]  # fmt: skip
CARRIERS = {
    "comment": "-m comment --comment {}",
    "string": "-m string --string {} --algo bm",
    "list": "-m recent --set --name {} --rsource",
}
IPTABLES, NATIVE, HARMLESS = "iptables-nft filter", "inet filter", "harmless"


def spelled(text):
    return text if re.fullmatch(r"[\w-]+", text) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def listing(*rules, policy="ACCEPT"):
    """As the reader has it from the kernel."""
    lines = ["*filter", f":INPUT {policy} [0:0]", ":FORWARD ACCEPT [0:0]", *(f"-A {one}" for one in rules), "COMMIT\n"]
    return reader.parse_listing("\n".join(lines), dump.BACKENDS["iptables-nft"])


def outcome(observed, state, record):
    """The risks that it takes, and the plan or the refusal that follows, without the text of any rule."""
    risks = []
    while True:
        try:
            plan = SWITCH.plan(observed, Request(state, {"accept": risks}), record)
        except Refusal as refusal:
            if refusal.risk is None:
                return risks, str(refusal).split()[:4]
            risks.append(refusal.risk)
        else:
            sizes = [len(lines) for lines in (plan.warnings, plan.gives_up, plan.unmet)]
            return risks, [one.purpose for one in plan.operations], sizes, plan.returns


def judged(carrier, text):
    note = CARRIERS[carrier].format(spelled(text))
    rules = [f"INPUT {note} -j ACCEPT", f"INPUT -s 203.0.113.1/32 {note} -j DROP", f"FORWARD {note} -j DROP"]
    tables, last = listing(*rules), listing("INPUT -s 198.51.100.1/32 -j DROP")
    host = Model(dump.render(tables), "ip6tables-legacy")
    observed = replace(host.observe(), recent={"bad": 1}, uses_ah=True)
    yield SWITCH.describe(observed)
    yield from (outcome(observed, state, host.record) for state in MOVES)
    yield outcome(host.switch("disabled").observe(), "original", host.record)
    yield dump.extensions(dump.render(tables))
    yield bans.left_out({"iptables-nft": tables}) == {"iptables-nft": tables}
    yield rulesets.forwarded_ports({"iptables-nft": {"nat": tables["filter"]}})
    fates = (Filters({"iptables-nft": tables}).fate(Packet("ip", hook, "tcp", 9090)) for hook in ("input", "forward"))
    yield [(fate.may_pass, fate.is_open) for fate in fates]
    reverted = TableSwap("", "iptables-nft", "filter", last["filter"], None).reverted(tables["filter"])
    yield reverted.rules["INPUT"].index(last["filter"].rules["INPUT"][0])
    yield [snapshot_parser.effect_of(IPTABLES, rule) for rule in tables["filter"].rules["INPUT"]]


@pytest.fixture(scope="module")
def usual():
    return {carrier: list(judged(carrier, HARMLESS)) for carrier in CARRIERS}


@pytest.mark.parametrize("carrier", ["comment", "string"])
@settings(max_examples=25)
@given(texts=st.lists(st.sampled_from(OPTIONS) | st.text(max_size=3).filter(str.isprintable), min_size=2, max_size=8))
def test_no_text_changes_what_a_guard_decides(usual, carrier, texts):
    assert list(judged(carrier, " ".join(texts))) == usual[carrier]


@pytest.mark.parametrize(
    ("carrier", "text"), [*(("comment", one) for one in OPTIONS), *(("list", one) for one in OPTIONS[:3])]
)
def test_nor_does_a_text_that_is_one_option(usual, carrier, text):
    assert list(judged(carrier, text)) == usual[carrier]


def test_a_string_that_ends_like_the_start_of_a_comment_swallows_no_rule():
    rules = ['INPUT -m string --string "a --comment " --algo bm -j LOG', 'INPUT -m comment --comment "b c" -j DROP']
    assert listing(*rules)["filter"].rule_count == 2


@pytest.mark.parametrize("text", ["--ctstate ESTABLISHED", "-s 192.0.2.1", HARMLESS])
def test_no_text_hides_a_long_list_from_the_advice(text):
    first = f"INPUT -s 192.0.2.1/32 -m comment --comment {spelled(text)} -j ACCEPT"
    host = Model(dump.render(listing(first, *(f"INPUT -s 10.0.{n // 200}.{n % 200}/32 -j DROP" for n in range(400)))))
    assert [one.state for one in SWITCH.suggest(host.observe(), Request("observed"))] == ["nftables", "disabled"]


def native(text, *rules):
    lines = ["table inet filter {", f'\tcomment "{text}"', "\tchain input {", f'\t\tcomment "{text}"']
    lines += ["\t\ttype filter hook input priority filter; policy accept;"]
    lines += [f'\t\tlog prefix "{text}" {rule} comment "{text}"' for rule in rules]
    return {NATIVE: "\n".join([*lines, "\t}", "}\n"])}


@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=3).map(" ".join))
def test_no_text_changes_what_comes_back_of_a_native_table(text):
    def merged(text):
        web = "tcp dport 80 accept"
        past = merge_plan.Past(native(text, "accept", web), {}, native(text, web))
        loaded = native(text, web, "tcp dport 22 drop")
        wanted = merge_plan.joined(past, loaded)
        strengths = [merge_plan.strength(one) for one in (past.baseline, past.journalled, loaded)]
        return strengths, wanted == loaded, len(merge_plan.lacking(past, loaded, wanted)[NATIVE])

    assert merged(text) == merged(HARMLESS) == ([0, 0, 2], True, 1)


@pytest.mark.parametrize(
    "difference",
    [
        'public: rule family="ipv4" source address="192.0.2.1" log prefix="not f2b-sshd" drop',
        'public: rule family="ipv4" source address="192.0.2.7" port port="22" log prefix="a drop" accept',
        "direct: ipv4 filter INPUT 0 -m comment --comment f2b-sshd -j DROP",
    ],
)
def test_no_text_makes_an_unsaved_rule_of_firewallds_pass_for_a_ban(difference):
    assert not bans.is_ban(f"{difference} (runtime only)", ["192.0.2.7"])
