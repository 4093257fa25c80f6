"""What the translation means is proved with packets, in the container scenario. These tests hold its stages."""

import random
import re
from collections import Counter
from itertools import combinations, pairwise, product
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._nft.extensions import register
from plugins.module_utils._nft.extensions.ip_matches import DestinationAddress, SourceAddress
from plugins.module_utils._nft.extensions.targets import Accept, Count, Drop, Jump
from plugins.module_utils._nft.extensions.transport_matches import DestinationPort
from plugins.module_utils._nft.model import Chain, Match, Origin, Rule, Verdict
from plugins.module_utils._nft.optimise import optimise
from plugins.module_utils._nft.parser import Untranslatable, parse_rule
from plugins.module_utils._system.netfilter import dump, outline
from plugins.module_utils._system.netfilter.intervals import complement, overlap
from tests.translation import cases
from tests.translation.generate import Generator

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
        "-m conntrack --ctstate NEW --ctproto 6 -j DROP",
        "-p sctp -m multiport --dports 22 -j DROP",
        "! -p tcp -m tcp --dport 22 -j DROP",
        "-p tcp -m tcp --tcp-option 8 -j DROP",
        "-p udp -m udp --dport 080 -j DROP",
        "-p icmp -m icmp ! --icmp-type 4 -m icmp ! --icmp-type 3/4 -j DROP",
        "-p tcp -m limit --limit 1/sec -m multiport --ports 22 -j DROP",
        "-m limit --limit 1/sec -m limit --limit 2/sec -j DROP",
        "-s 0.0.0.1/0.0.0.255 -j DROP",
        "-s 192.0.0.1/255.0.0.255 -j DROP",
        '-i "a\\"b" -j DROP',
        '-j LOG --log-prefix "a\\"b"',
        "-j REJECT --reject-with tcp-reset",
        "-j MASQUERADE",
        "-j CT --helper ftp",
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


KEYS = (SourceAddress, DestinationAddress, DestinationPort)
intervals = st.tuples(st.integers(0, 4), st.sampled_from([0, 0, 1, 2])).map(lambda pair: ((pair[0], sum(pair)),))
verdicts = st.sampled_from([Drop(), Accept(), Jump("x"), Count()])


@st.composite
def runs(draw):
    """Rules of one shape and one verdict."""
    fields, verdict = draw(st.lists(st.sampled_from(KEYS), min_size=1, max_size=3)), draw(verdicts)
    matches = [st.tuples(st.just(one), st.sampled_from([False] * 7 + [True]), intervals) for one in fields]
    origins = (Origin("INPUT", 1, ""),)
    drawn = draw(st.lists(st.tuples(*matches), min_size=1, max_size=9))
    return [Rule(tuple(kind(*operands) for kind, *operands in rule), verdict, origins=origins) for rule in drawn]


def meets(packet, match):
    fields, boxes = (match.keys, match.boxes) if match.boxes else ([type(match)], zip(match.intervals))
    inside = (all(low <= packet[one] <= high for one, (low, high) in zip(fields, box, strict=True)) for box in boxes)
    return any(inside) != match.negated


def walk(rules, packet):
    """The verdicts that a packet meets, up to the first final one."""
    met = []
    for rule in rules:
        if all(meets(packet, match) for match in rule.matches):
            met.append(rule.verdict)
            if rule.verdict in (Accept(), Drop()):
                break
    return met


@given(st.lists(runs(), min_size=1, max_size=3))
def test_optimising_changes_no_packets_path_and_no_set_overlaps_itself(drawn):
    rules = tuple(rule for run in drawn for rule in run)
    folded = optimise(Chain("INPUT", rules)).rules
    # Between two edges of the intervals that the rules or their folding name, all values fare alike.
    edges = {key: {0} for key in KEYS}
    for match in (match for rule in (*rules, *folded) for match in rule.matches):
        for box in match.boxes or zip(match.intervals):
            for key, (low, high) in zip(match.keys or [type(match)], box, strict=True):
                edges[key] |= {low, high + 1}
    for packet in (dict(zip(KEYS, values, strict=True)) for values in product(*edges.values())):
        assert walk(folded, packet) == walk(rules, packet)
    for match in (match for rule in folded for match in rule.matches):
        for first, second in combinations(match.boxes or zip(match.intervals), 2):
            assert not all(overlap([one], (other,)) for one, other in zip(first, second, strict=True))


def test_addresses_with_their_own_ports_become_one_concatenation():
    text = script(*(f"-s 10.0.0.{number} -p tcp --dport {number} -j ACCEPT" for number in range(1, 10)))
    assert 'ip saddr . tcp dport @combinations1 accept comment "rules 1-9"' in text
    assert re.findall(r"^\t\t\t(.*),$", text, re.M) == [f"10.0.0.{number} . {number}" for number in range(1, 10)]


def test_ranges_that_all_overlap_do_not_become_a_set_each():
    rules = (f"-p tcp -m iprange --src-range 10.0.0.{n}-10.0.1.{n} --dport {n} -j DROP" for n in range(1, 10))
    assert "@" not in script(*rules)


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
    assert "saddr != 10.0.0.1 ip daddr @addresses1 tcp sport != 22 tcp dport { 0-22, 24-65535 }" in text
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


def compiled(text, ports=(), family="ip"):
    return compile_rules({family: dump.parse(text, "test")}, ports)


@given(st.integers(), st.sampled_from(["ip", "ip6"]))
def test_the_whole_whitelist_compiles_and_every_jump_has_its_chain(seed, family):
    text = compiled(Generator(random.Random(seed), family).ruleset(), family=family).script
    chains = re.findall(r"^\tchain (\w+) \{$", text, re.M)
    assert len(chains) == len(set(chains))
    assert set(re.findall(r"\b(?:jump|goto) (\w+)", text)) <= set(chains)


def nested(depth):
    chains = ["INPUT", *(f"c{number}" for number in range(depth))]
    lines = [f":{chain} - [0:0]" for chain in chains[1:]] + [f"-A {a} -j {b}" for a, b in pairwise(chains)]
    return "\n".join(["*filter", ":INPUT DROP [0:0]", *lines, "COMMIT"])


def test_jumps_deeper_than_the_kernel_follows_are_refused():
    compiled(nested(15))
    with pytest.raises(Refusal, match=r"-A c14 -j c15 \(nftables follows at most 15 jumps"):
        compiled(nested(16))


STATEFUL = "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"


@pytest.mark.parametrize(
    ("table", "chain", "rule", "reason"),
    [
        ("nat", "PREROUTING", "-p tcp --dport 80 -j REDIRECT --to-ports 8080", "NAT sees only tracked"),
        ("nat", "PREROUTING", "-p tcp --dport 81 -j REDIRECT --to-ports 80", "can give a connection one of these"),
        ("nat", "POSTROUTING", "-j MASQUERADE", "can give a connection one of these"),
        ("mangle", "PREROUTING", "-j CONNMARK --set-xmark 0x1/0x1", "needs the connection's mark"),
        ("raw", "PREROUTING", "-p tcp -j CT --notrack", "may already exempt"),
        ("filter", "INPUT", "-p tcp --dport 80 -m limit --limit 9/sec -j ACCEPT", "lets a connection in by a limit"),
    ],
)
def test_ports_that_need_tracking_are_refused_naming_the_rule(table, chain, rule, reason):
    if table == "filter":
        text = saved(STATEFUL, rule)
    else:
        text = f"{saved(STATEFUL)}*{table}\n:{chain} ACCEPT [0:0]\n-A {chain} {rule}\nCOMMIT\n"
    compiled(text)
    with pytest.raises(Refusal, match=re.escape(f"-A {chain} {rule} ({reason}")):
        compiled(text, [80])


def test_every_match_and_target_declares_its_memory():
    memories = {kind.__name__: vars(kind)["has_memory"] for kind in (*register.MATCHES, *register.TARGETS)}
    remembering = {name for name, has_memory in memories.items() if has_memory}
    assert remembering == {"Limit", "Hashlimit", "Connlimit", "Recent", "SetConnmark", "SaveMark"}
    for base in (Match, Verdict, SourceAddress):
        with pytest.raises(TypeError, match="has_memory"):
            type("Silent", (base,), {})


def test_no_name_is_registered_twice():
    for kinds, named in ((register.MATCHES, register.MATCH_NAMED), (register.TARGETS, register.TARGET_NAMED)):
        assert [name for kind in kinds for name in kind.options] == list(named)


def test_matches_of_two_kinds_differ_whatever_their_operands():
    assert SourceAddress.exactly(1) != DestinationAddress.exactly(1)
    assert len({SourceAddress.exactly(1), DestinationAddress.exactly(1), SourceAddress.exactly(1)}) == 2


class Tally(Match, has_memory=True):
    """A match that no pass has heard of."""

    options: ClassVar = {"tally": {}}

    @classmethod
    def parse(cls, options, reading):
        yield [(cls(),)]

    def text(self, rule, table):
        return f"tally name {table.name(self, 'tally', lambda name: [f'tally {name} {{}}'])}"


class Trap(Verdict, has_memory=True):
    is_final = True


@pytest.mark.parametrize("kind", [one for one in (*register.MATCHES, *register.TARGETS, Tally, Trap) if one.has_memory])
def test_a_rule_with_memory_is_never_folded(kind):
    matches, verdict = ((kind(),), Drop()) if issubclass(kind, Match) else ((), kind())
    rules = tuple(Rule((SourceAddress.exactly(number), *matches), verdict) for number in (1, 2, 2, 1))
    assert optimise(Chain("INPUT", rules)).rules == rules


# test_live_sets.py asks the same of the matches that keep their memory in sets.
@pytest.fixture(params=["limit", "tally"])
def remembering(request, monkeypatch):
    monkeypatch.setitem(register.MATCH_NAMED, "tally", Tally)
    monkeypatch.setitem(register.PLACES, Tally, len(register.PLACES))
    return request.param


def test_no_match_moves_across_one_with_memory(remembering):
    text = script(f"-p tcp -m mark --mark 1 -m {remembering} -m tcp --dport 22 -j DROP")
    assert re.search(rf"meta l4proto tcp meta mark == 0x1 {remembering} .* tcp dport 22 drop", text)


def test_no_packet_meets_a_match_with_memory_twice(remembering):
    with pytest.raises(Refusal, match="because of --ports 22"):
        script(f"-p tcp -m {remembering} -m multiport --ports 22 -j DROP")
    with pytest.raises(Refusal, match="lets a connection in by"):
        compiled(saved(STATEFUL, f"-p tcp --dport 80 -m {remembering} -j ACCEPT"), [80])


@pytest.mark.parametrize(
    ("chain", "rule", "ports"),
    [
        ("INPUT", "-p tcp -m multiport --ports 22 -m {} -j DROP", ()),
        ("FORWARD", "-p tcp -m {} -m tcp --dport 22 -j DROP", ()),
        ("INPUT", "-m {} -m state --state NEW -j LOG", [80]),
    ],
    ids=["alternatives", "fragments", "untracked"],
)
def test_the_copies_of_a_rule_share_its_memory_and_another_rule_does_not(remembering, chain, rule, ports):
    text = compiled(saved(*[rule.format(remembering)] * 2).replace("INPUT", chain), ports).script
    uses = Counter(re.findall(rf'{remembering} name (\S+) .*comment "(rule \d)"', text))
    assert len(uses) == len({name for name, dummy in uses}) == len({origin for dummy, origin in uses}) == 2
    assert min(uses.values()) > 1


def test_a_chain_may_have_the_name_of_a_match():
    rules = "*filter\n:INPUT DROP\n:icmp -\n-A INPUT -p icmp -m icmp --icmp-type 8 -j icmp\n-A icmp -j ACCEPT\nCOMMIT\n"
    assert re.findall(r"jump (\S+)", compiled(rules).script) == ["user1_icmp"]


@given(st.lists(st.integers(1, 65535), min_size=1))
def test_the_order_of_untracked_ports_does_not_matter(ports):
    result = compiled(saved(STATEFUL, "-p tcp -j ACCEPT"), ports)
    assert result == compiled(saved(STATEFUL, "-p tcp -j ACCEPT"), [*reversed(ports), *ports])
    assert "notrack" in result.script
    assert result.gives_up


def test_untracked_ports_do_not_turn_tracking_on():
    result = compiled(saved("-p tcp -j ACCEPT"), [80])
    assert (result.script, result.gives_up) == (script("-p tcp -j ACCEPT"), ())
    assert "changes nothing" in result.warnings[0]


@pytest.mark.parametrize(("name", "cause"), cases.REFUSED.items())
def test_a_case_outside_the_whitelist_is_refused_for_its_own_reason(name, cause):
    with pytest.raises(Refusal, match=f"because of {cause}|^test {cause}"):
        compiled(cases.PATHS[name].read_text(), family=cases.family_of(name))
