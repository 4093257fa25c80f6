"""What the translation means is proved with packets, in the container scenario. These tests hold its stages."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._netfilter import dump, outline
from plugins.module_utils._netfilter.compiler import compile_rules
from plugins.module_utils._netfilter.model import Chain, Match, Rule, Verdict, complement
from plugins.module_utils._netfilter.optimise import optimise
from plugins.module_utils._netfilter.rule_parser import Untranslatable, parse_rule

KNOWN = ["-s 192.0.2.0/24", "! -d 192.0.2.1", "-i eth+", "-p tcp --dport 22", "-m state --state NEW", "-j DROP"]


def saved(*rules):
    return "".join(
        f"{line}\n" for line in ["*filter", ":INPUT DROP [0:0]", *(f"-A INPUT {r}" for r in rules), "COMMIT"]
    )


def script(*rules):
    return compile_rules({"ip": dump.parse(saved(*rules), "test")}).script


@given(st.lists(st.sampled_from(KNOWN)), st.sampled_from(["\n", "\r\n", " \n\n# note\n"]), st.booleans())
def test_a_dump_reads_the_same_however_it_is_saved(rules, ending, counters):
    clean = dump.parse(saved(*rules), "test")
    text = saved(*rules).replace("-A", "[1:2] -A" if counters else "-A").replace("[0:0]", "[5:6]")
    assert dump.parse(text.strip().replace("\n", ending), "test") == clean
    assert dump.parse(dump.render(clean), "test") == clean
    assert clean["filter"].rules.get("INPUT", []) == rules


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Table `filter' is incompatible, use 'nft' tool.\n", "cannot show all rules"),
        ("*filter\n-A INPUT -j DROP\n", "ends before the COMMIT"),
        ("*filter\n-I INPUT 2 -j DROP\nCOMMIT\n", "Line 2"),
        ("-A x\n" * 200_001, "more than 200000 rules"),
    ],
    ids=range(4),
)
def test_a_dump_that_is_not_whole_is_never_taken_for_empty(text, cause):
    with pytest.raises(Refusal, match=cause):
        dump.parse(text, "test")


@given(
    st.lists(st.sampled_from(KNOWN), unique=True),
    st.from_regex(r"(-m |-j |--)?zz[a-z]*( [a-z]+)?", fullmatch=True),
    st.data(),
)
def test_one_unknown_token_anywhere_refuses_the_rule(parts, unknown, data):
    parse_rule(" ".join(parts), "ip", ())
    parts.insert(data.draw(st.integers(0, len(parts))), unknown)
    with pytest.raises(Untranslatable):
        parse_rule(" ".join(parts), "ip", ())


@given(st.lists(st.sampled_from([*" ".join(KNOWN).split(), '"', "\\", "multiport", "icmp", "--icmp-type", "1:", "0"])))
def test_any_tokens_give_a_script_or_a_refusal(tokens):
    try:
        assert "policy drop" in script(" ".join(tokens))
    except Refusal as refusal:
        assert "Nothing was migrated" in str(refusal)


@pytest.mark.parametrize(
    "rule",
    [
        "-m conntrack --ctstate DNAT -j DROP",
        "-m conntrack --ctstate NEW --ctproto 6 -j DROP",
        "-p tcp -m tcp --tcp-flags FIN,SYN SYN -j DROP",
        "-p tcp -m multiport --ports 22 -j DROP",
        "-p sctp -m multiport --dports 22 -j DROP",
        "! -p tcp -m tcp --dport 22 -j DROP",
        "-p udp -m udp --dport 080 -j DROP",
        "-p icmp -m icmp ! --icmp-type any -j DROP",
        "-p icmp -m icmp ! --icmp-type 3/4 -j DROP",
        "-s 0.0.0.1/0.0.0.255 -j DROP",
        "-s 192.0.0.1/255.0.0.255 -j DROP",
        "-f -j DROP",
        '-i "a\\"b" -j DROP',
        "-j NFQUEUE",
    ],
)
def test_what_we_cannot_say_exactly_is_refused_by_name(rule):
    with pytest.raises(Refusal, match=re.escape(f"iptables -A INPUT {rule} (because of")):
        script("-j ACCEPT", rule)


@given(st.text(st.characters(exclude_characters="\n")) | st.text('"\\$;{}# a'))
def test_a_comment_stays_text(comment):
    quoted = comment.replace("\\", "\\\\").replace('"', '\\"')
    lines = script(f'-m comment --comment "{quoted}" -j ACCEPT').split("\n")
    code = [line.strip() for line in lines if not line.strip().startswith("#")]
    assert len(code) == len(script("-j ACCEPT").split("\n"))
    assert re.fullmatch(r'accept comment "[ !#%-\[\]-~]{1,128}"', code[5])


intervals = st.tuples(st.integers(0, 7), st.integers(0, 2)).map(lambda pair: ((pair[0], pair[0] + pair[1]),))
matches = st.builds(
    Match, st.sampled_from(["saddr", "saddr", "daddr"]), st.sampled_from([False] * 3 + [True]), intervals
)
verdicts = st.sampled_from([Verdict("drop")] * 3 + [Verdict("accept"), Verdict("jump", "x"), Verdict("count")])


def walk(rules, packet):
    """The verdicts that a packet meets, up to the first final one."""
    met = []
    for rule in rules:
        if all(any(lo <= packet[one.field] <= hi for lo, hi in one.intervals) != one.negated for one in rule.matches):
            met.append(rule.verdict)
            if rule.verdict.kind in ("accept", "drop"):
                break
    return met


@given(st.lists(st.builds(Rule, st.lists(matches, min_size=1, max_size=2).map(tuple), verdicts), min_size=2))
def test_optimising_changes_no_packets_path(rules):
    folded = optimise(Chain("INPUT", "DROP", tuple(rules))).rules
    for packet in ({"saddr": source, "daddr": destination} for source in range(10) for destination in range(10)):
        assert walk(folded, packet) == walk(rules, packet)


def test_a_run_becomes_a_set_but_not_across_another_verdict():
    text = script(
        "-s 10.0.0.1 -j DROP", "-s 10.0.0.0/30 -j DROP", "-s 10.1.0.9 -j DROP", "-j ACCEPT", "-s 10.2.0.1 -j DROP"
    )
    assert re.findall(r"^\t\t\t(.*),$", text, re.M) == ["10.0.0.0/30", "10.1.0.9"]
    assert re.findall(r"^\t\t(.*) comment", text, re.M) == [
        "ip saddr @addresses1 drop",
        "accept",
        "ip saddr 10.2.0.1 drop",
    ]


def test_two_negations_never_stand_side_by_side():
    text = script("! -s 10.0.0.1 ! -d 10.0.0.2 -p tcp ! --sport 22 ! --dport 23 -j ACCEPT")
    assert "saddr != 10.0.0.1 ip daddr @addresses1 meta l4proto 6 tcp sport != 22 tcp dport { 0-22, 24-65535 }" in text
    assert re.findall(r"^\t\t\t(.*),$", text, re.M) == ["0.0.0.0-10.0.0.1", "10.0.0.3-255.255.255.255"]


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)).map(sorted).map(tuple))


def members(intervals):
    return {value for low, high in intervals for value in range(low, high + 1)}


@given(spans)
def test_a_complement_holds_exactly_the_other_values(intervals):
    assert members(complement(intervals, 30)) == set(range(31)) - members(intervals)


@given(spans)
def test_a_listed_set_reads_the_same_as_ranges_or_as_single_addresses(intervals):
    def digest(elements):
        return outline.of_listing([{"set": {"name": "s", "type": "ipv4_addr", "elem": elements}}]).digest()

    singles = [f"10.0.0.{value}" for value in members(intervals)]
    assert digest([{"range": [f"10.0.0.{low}", f"10.0.0.{high}"]} for low, high in intervals]) == digest(singles)
    assert digest([*singles, {"prefix": {"addr": "10.0.1.0", "len": 31}}]) != digest(singles)
