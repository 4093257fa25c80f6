"""recent, hashlimit and connlimit: what is refused, what is said to differ, and how they meet the passes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._nft.extensions import register
from plugins.module_utils._system.netfilter import dump, outline

STATEFUL = "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"
# As exact as a hashlimit can be: its table has a size, and a bucket is full before it is forgotten.
EXACT = "--hashlimit-above 10/sec --hashlimit-htable-size 64 --hashlimit-name a"
MEMORIES = {"recent": "--update --seconds 9", "hashlimit": EXACT, "connlimit": "--connlimit-above 3"}
SET = "-p udp -m recent --set"


def tables(*rules, chain="INPUT", table="filter"):
    lines = [f"*{table}", f":{chain} ACCEPT [0:0]", *(f"-A {chain} {rule}" for rule in rules), "COMMIT"]
    return dump.parse("\n".join(lines), "test")


def compiled(*rules, ports=(), **place):
    return compile_rules({"ip": tables(*rules, **place)}, ports)


def quoted(text):
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def test_every_match_with_memory_is_tested_somewhere():
    assert {name for name, kind in register.MATCH_NAMED.items() if kind.has_memory} == {"limit", *MEMORIES}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (["-m recent --rcheck -j ACCEPT"], "no rule adds to its list"),
        ([SET, "-m recent --rcheck --name other -j ACCEPT"], "no rule adds to its list"),
        ([SET, "-m recent --rcheck --mask 255.255.255.0 -j DROP"], "another mask"),
        ([SET, "-m recent --rcheck --seconds 60", "-m recent --rcheck --seconds 9 --reap"], "--reap removes"),
        ([SET, "-m recent --remove -j DROP", "-m recent --rcheck --seconds 9 --reap"], "--reap removes"),
        ([SET, "-m recent --rcheck --rttl -j ACCEPT"], "--rttl"),
        ([SET, "-m recent ! --update -j DROP"], "! --update"),
        ([SET, "-m recent ! --set -j DROP"], "! --set"),
        ([SET, "-m recent --set --seconds 5"], "--seconds"),
        ([SET, "-m recent --set --remove"], "--remove"),
        ([SET, "-m recent --update --hitcount 256"], "--hitcount"),
        ([f"-m hashlimit {EXACT}", f"-m hashlimit {EXACT} --hashlimit-burst 6"], "other settings"),
        (["-m hashlimit --hashlimit-above 512kb/s --hashlimit-name a"], "512kb/s"),
        ([f"-m hashlimit {EXACT} --hashlimit-rate-match"], "--hashlimit-rate-match"),
        ([f"-m hashlimit {EXACT} --hashlimit-mode srcmac"], "srcmac"),
        (["-m hashlimit --hashlimit-above 1/day --hashlimit-burst 200000 --hashlimit-name a"], "200000"),
        (["-m hashlimit --hashlimit-above 1/sec"], "-m hashlimit"),
        (["-m connlimit --connlimit-above 0"], "--connlimit-above 0"),
        (["-m connlimit --connlimit-above 1 --connlimit-mask 33"], "33"),
        (["-m connlimit --connlimit-above 1 -m connlimit --connlimit-upto 5"], "-m connlimit"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(rules, cause):
    with pytest.raises(Refusal, match=rf"-A INPUT {re.escape(rules[-1])} \(because of [^;]*{re.escape(cause)}"):
        compiled(*rules)


@pytest.mark.parametrize(
    "rule", ["-m limit --limit 500/sec -j DROP", "-m connlimit --connlimit-above 3", f"-m hashlimit {EXACT}", SET]
)
def test_what_is_exact_needs_no_risk(rule):
    assert compiled(rule).approximations == ()


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("-m recent --rcheck --seconds 9 -j DROP", r"holds 65,535 addresses[^.]*held 100[^.]*\.$"),
        ("-m recent --rcheck -j DROP", "only --remove or loading"),
        ("-m recent --update --seconds 9 --hitcount 5 -j DROP", r"above 20 hits a second .* 0\.25 s early\.$"),
        ("-m recent --update --seconds 9 --hitcount 5 --rttl -j DROP", "--rttl is ignored"),
        (f"-m hashlimit {EXACT} --hashlimit-burst 11", "idle for 1 s .* up to 1 s more"),
        (f"-m hashlimit {EXACT.replace('10/', '501/')}", "All 501 packets a second .* at most 5 in each"),
        (f"-p udp -m hashlimit {EXACT} --hashlimit-mode dstport", "Later fragments"),
        ("-m hashlimit --hashlimit-upto 10/sec --hashlimit-name a", "65,536 buckets"),
    ],
)
def test_a_difference_names_its_rule_and_its_numbers(rule, words):
    [sentences] = compiled(SET, rule).approximations
    assert sentences.startswith(f"iptables -A INPUT {rule}: ")
    assert re.search(words, sentences)


def test_a_list_of_both_families_says_so_and_starts_empty():
    rules = tables(SET, "-m recent --rcheck --seconds 9 -j DROP")
    result = compile_rules({"ip": rules, "ip6": rules})
    assert ["IPv4 and IPv6 each" in sentences for sentences in result.approximations] == [True, True]
    assert "start empty whenever the rules are loaded: 'DEFAULT'." in "".join(result.warnings)


def test_a_removal_that_decides_nothing_keeps_no_address_for_ever():
    def untimed(removal):
        script = compiled(SET, "-m recent --rcheck --seconds 9 -j DROP", removal).script
        return script.count("flags dynamic\n")

    assert (untimed("-m recent --remove"), untimed("-m recent --remove -j DROP")) == (0, 1)


@given(st.integers(1, 4_000_000), st.integers(1, 30))
def test_a_window_has_a_set_for_each_hit_that_lasts_its_seconds(seconds, hits):
    script = compiled(SET, f"-m recent --rcheck --seconds {seconds} --hitcount {hits} -j DROP").script
    timeouts = re.findall(r"set \w+_hit_\d+ \{[^}]*timeout (?:(\d+)d)?(?:(\d+)s)?\n", script)
    assert [86400 * int(days or 0) + int(rest or 0) for days, rest in timeouts] == [seconds] * hits


@given(st.integers(1, 10_000), st.sampled_from(["s", "min", "hour", "d"]), st.integers(1, 9999), st.integers(0, 31))
def test_a_bucket_has_its_rate_burst_and_mask(rate, unit, burst, prefix):
    options = f"{rate}/{unit} --hashlimit-burst {burst} --hashlimit-mode srcip --hashlimit-srcmask {prefix}"
    script = compiled(f"-m hashlimit --hashlimit-name a --hashlimit-upto {options}").script
    [mask] = re.findall(rf"ip saddr & (\S+) limit rate {rate}/{unit}\w* burst {burst} packets", script)
    assert "".join(f"{int(part):08b}" for part in mask.split(".")) == "1" * prefix + "0" * (32 - prefix)


@given(st.integers(1, 2**32 - 1), st.booleans(), st.booleans())
def test_a_negated_bound_is_the_other_bound(limit, above, negated):
    script = compiled(f"-m connlimit {'! ' * negated}--connlimit-{'above' if above else 'upto'} {limit}").script
    assert f"ct count {'over ' * (above != negated)}{limit} }}" in script


WORDS = "--set --update --rcheck --remove --seconds --hitcount --mask --name --rdest --reap --hashlimit-above 1/sec"
WORDS += (
    " --hashlimit-name --hashlimit-mode srcip,dstport --connlimit-upto --connlimit-mask ! 0 5 255.0.0.0 ::1 -j DROP"
)


@given(st.sampled_from(list(MEMORIES)), st.lists(st.sampled_from(WORDS.split()), max_size=7))
def test_any_options_give_a_script_or_a_refusal(module, words):
    try:
        assert "table ip hotpath" in compiled(SET, f"-m {module} {' '.join(words)}").script
    except Refusal as refusal:
        assert "Nothing was migrated" in str(refusal)


names = st.text(st.characters(exclude_characters="\n"), min_size=1) | st.text('"\\$;{}# a_1', min_size=1)


@given(st.lists(names, min_size=2, max_size=2, unique=True))
def test_a_name_stays_text_and_two_names_stay_apart(pair):
    def shape(names):
        uses = ("recent --set --name", "recent --rcheck --hitcount 2 --name", f"hashlimit {EXACT.removesuffix(' a')}")
        script = compiled(*(f"-m {use} {quoted(name)}" for name in names for use in uses)).script
        ours = r"\b(?:live_|recent\d)[A-Za-z0-9_]+"
        return re.sub(ours, "NAME", script), len(set(re.findall(ours, script)))

    assert shape(pair) == shape(["a", "b"])


@pytest.mark.parametrize(("module", "options"), MEMORIES.items())
class TestThePasses:
    def test_no_match_moves_across_it(self, module, options):
        script = compiled(SET, f"-p tcp -m mark --mark 1 -m {module} {options} -m tcp --dport 22 -j DROP").script
        assert re.search(r"meta l4proto tcp meta mark == 0x1 (jump|add) ", script)
        assert re.search(r"(\} |_met \{\n\t\t)tcp dport 22 drop", script)

    def test_no_packet_meets_it_twice(self, module, options):
        with pytest.raises(Refusal, match="because of --ports 22"):
            compiled(SET, f"-p tcp -m {module} {options} -m multiport --ports 22 -j DROP")

    def test_the_copies_of_its_rule_share_one_set(self, module, options):
        script = compiled(SET, f"-p tcp -m multiport --ports 22 -m {module} {options} -j DROP", chain="FORWARD").script
        uses = re.findall(rf'(?:update|add) @(live_{module}\w+) .*"rule 2"', script)
        assert (len(uses), len(set(uses))) == (2, 1)

    def test_it_cannot_decide_who_connects_to_an_untracked_port(self, module, options):
        rule = f"-p tcp --dport 80 -m {module} {options} -j DROP"
        compiled(STATEFUL, SET, rule, ports=[81])
        with pytest.raises(Refusal, match=re.escape(f"{rule} (")):
            compiled(STATEFUL, SET, rule, ports=[80])


@pytest.mark.parametrize(
    ("table", "rule", "reason"),
    [("raw", "-m connlimit --connlimit-above 3 -j DROP", "count"), ("nat", "-m recent --set -j ACCEPT", "NAT sees")],
)
def test_a_memory_that_would_miss_untracked_packets_is_refused(table, rule, reason):
    with pytest.raises(Refusal, match=reason):
        compile_rules({"ip": tables(STATEFUL) | tables(rule, chain="PREROUTING", table=table)}, [80])


def test_what_packets_put_in_a_set_is_no_drift_but_losing_the_set_is():
    def digest(name, *elements):
        return outline.of_listing([{"set": {"name": name, "type": "ipv4_addr", "elem": list(elements)}}]).digest()

    element = {"elem": {"val": "192.0.2.1", "expires": 5}}
    assert digest("live_a_1", element) == digest("live_a_1") != outline.of_listing([]).digest()
    assert digest("addresses1", element) != digest("addresses1")
