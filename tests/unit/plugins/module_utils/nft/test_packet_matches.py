"""The parsers of the matches and targets without memory. What they mean is proved with packets."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._system.netfilter import dump

negations = st.sampled_from([("", ""), ("! ", "!= ")])


def script(*rules, family="ip", ports=(), chain="OUTPUT"):
    lines = ["*filter", f":{chain} DROP [0:0]", *(f"-A {chain} {rule}" for rule in rules), "COMMIT"]
    return compile_rules({family: dump.parse("\n".join(lines), "test")}, ports).script


@pytest.mark.parametrize(
    ("family", "rule"),
    [
        ("ip", "-m owner --socket-exists"),
        ("ip", "-m owner --gid-owner 5 --suppl-groups"),
        ("ip", "-m owner --uid-owner root"),
        ("ip", "-m addrtype --dst-type NAT"),
        ("ip", "-m addrtype --limit-iface-in"),
        ("ip", "-m addrtype --dst-type LOCAL --limit-iface-in --limit-iface-out"),
        ("ip6", "-m addrtype --src-type LOCAL"),
        ("ip6", "-m addrtype --dst-type LOCAL,MULTICAST"),
        ("ip6", "-m addrtype --dst-type UNREACHABLE"),
        ("ip", "-m rt --rt-type 0"),
        ("ip6", "-m rt --rt-type 0 --rt-0-res"),
        ("ip", "-m length --length 9:1"),
        ("ip", "-m pkttype --pkt-type outgoing"),
        ("ip", "-m mac --mac-source 02:00:00:00:00"),
        ("ip", '-j NFLOG --nflog-prefix "a\\"b"'),
        ("ip", "-p tcp --syn -j TCPMSS --set-mss 535"),
        ("ip6", "-p tcp --syn -j TCPMSS --set-mss 1219"),
        ("ip", "-p tcp --syn -j TCPMSS"),
        ("ip", "-p udp -j TCPMSS --clamp-mss-to-pmtu"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(family, rule):
    with pytest.raises(Refusal, match=re.escape(f"-A OUTPUT {rule} (because of")):
        script(rule, family=family)


@pytest.mark.parametrize(
    ("option", "separator", "most", "words"),
    [
        ("-m length {}--length", ":", 65535, "meta length"),
        ("-m rt {}--rt-segsleft", ":", 255, "rt seg-left"),
        ("-m owner {}--uid-owner", "-", 2**32 - 2, "meta skuid"),
        ("-m owner {}--gid-owner", "-", 2**32 - 2, "meta skgid"),
    ],
)
@given(data=st.data(), negation=negations)
def test_a_range_keeps_its_ends(option, separator, most, words, data, negation):
    ends = [str(end) for end in sorted(data.draw(st.sets(st.integers(0, most), min_size=1, max_size=2)))]
    text = script(f"{option.format(negation[0])} {separator.join(ends)} -j ACCEPT", family="ip6")
    if "owner" in option and negation[0]:
        assert re.search(rf"{words} {'-'.join(ends)} return .*\n\t\taccept", text)
    else:
        assert f"{words} {negation[1]}{'-'.join(ends)} accept" in text


@given(st.binary(min_size=6, max_size=6), st.sampled_from(["broadcast", "multicast"]), negations)
def test_a_link_keeps_its_address_and_type(mac, kind, negation):
    no, operator = negation
    text = script(f"-m mac {no}--mac-source {mac.hex(':').upper()} -m pkttype {no}--pkt-type {kind} -j ACCEPT")
    assert f"meta pkttype {operator}{kind} ether saddr {operator}{mac.hex(':')} accept" in text


@given(st.lists(st.sampled_from(["LOCAL", "UNICAST", "BROADCAST", "PROHIBIT"]), min_size=1), negations)
def test_both_ends_keep_all_their_types(types, negation):
    text = script(f"-m addrtype --src-type MULTICAST {negation[0]}--dst-type {','.join(types)} -j ACCEPT")
    [named] = re.findall(rf"fib saddr type multicast fib daddr type {negation[1]}([a-z, {{}}]+) accept", text)
    assert sorted(re.findall(r"\w+", named.upper())) == sorted(set(types))


@given(
    st.integers(0, 65535), st.integers(0, 65535), st.integers(1, 65535), st.text("\\$;{}# a", min_size=1, max_size=63)
)
def test_nflog_keeps_its_numbers_and_its_prefix_stays_text(group, size, threshold, prefix):
    numbers = f"--nflog-group {group} --nflog-size {size} --nflog-threshold {threshold}"
    text = script(f'-j NFLOG {numbers} --nflog-prefix "' + prefix.replace("\\", "\\\\") + '"')
    assert f'" group {group} snaplen {size} queue-threshold {threshold} comment' in text
    assert (f'define log_prefix1 = "{prefix}"' if "$" in prefix else f'log prefix "{prefix}"') in text


@given(st.integers(536, 65515))
def test_a_segment_size_is_kept(size):
    assert f"tcp option maxseg size set {size} comment" in script(f"-p tcp --syn -j TCPMSS --set-mss {size}")


def test_the_length_of_a_syn_cannot_decide_who_connects_to_an_untracked_port():
    rules = ("-m state --state ESTABLISHED -j ACCEPT", "-p tcp --dport 80 -m length --length 40:80 -j ACCEPT")
    script(*rules, ports=[81], chain="INPUT")
    with pytest.raises(Refusal, match="by the length of its SYN"):
        script(*rules, ports=[80], chain="INPUT")


def test_returns_that_need_a_chain_each_are_refused_where_the_kernel_would_not_follow():
    script(*(f"-m owner ! --uid-owner {user} -j RETURN" for user in range(7)))
    with pytest.raises(Refusal, match="nftables follows at most 15 jumps"):
        script(*(f"-m owner ! --uid-owner {user} -j RETURN" for user in range(9)))


@pytest.mark.parametrize("gap", ["  ", "\t"])
def test_only_quoted_blanks_count(gap):
    rule = '-j NFLOG --nflog-prefix{}"a  b" --nflog-group 2'
    assert script(rule.format(gap)) == script(rule.format(" "))
    assert 'prefix "a  b"' in script(rule.format(gap))
