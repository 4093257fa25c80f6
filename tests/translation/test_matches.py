"""Each match that counts, remembers or waits, and the rarer ones, under the packets that tell them apart."""

import random
import re

import pytest

from plugins.module_utils._nft.extensions.values import ICMP_NAMES
from tests.translation import cases
from tests.translation.compare import NFT_HOST, Trial, assert_same, differences, through_iptables, through_ours
from tests.translation.generate import FAMILIES, Generator
from tests.translation.packet_probe import ACK, FIN, HOST, PEER_MAC, RST, SYN


@pytest.mark.parametrize("family", FAMILIES)
def test_an_untracked_port_is_untracked_and_still_closed_to_strangers(family):
    friend, stranger = (FAMILIES[family]["address"].format(number) for number in (1, 2))
    rules = f"""*filter
:INPUT DROP [0:0]
:OUTPUT DROP [0:0]
-A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A INPUT -m conntrack --ctstate INVALID -j DROP
-A INPUT -s {friend} -p tcp -m multiport --dports 22,80 -m conntrack --ctstate NEW -j ACCEPT
-A OUTPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT
COMMIT
"""
    flows = [cases.flow(friend, HOST[family], "tcp", port) for port in (80, 22)]
    flows += [cases.flow(stranger, HOST[family], "tcp", 80) | {"insists": one} for one in (ACK, RST, FIN | ACK)]
    flows += [cases.flow(friend, HOST[family], "tcp", 80) | {"flags": one} for one in (0, SYN | FIN, SYN | ACK)]
    [[exempt, tracked, *refused]] = assert_same(
        NFT_HOST, through_iptables("client", [Trial(family, rules, flows, (80,))])
    )
    assert "accepted" in exempt
    assert any(line.startswith("too big: in") for line in exempt)
    assert not any(line.endswith("tracked") for line in exempt)
    assert "accepted" in tracked
    assert all(line.endswith("tracked") or line == "accepted" for line in tracked)
    assert {line.rpartition(": ")[2] for story in refused for line in story} == {"nothing"}


def test_a_limit_refills_at_its_rate():
    rules = "*filter\n:INPUT DROP [0:0]\n-A INPUT -p tcp -m limit --limit 30/min --limit-burst 1 -j ACCEPT\nCOMMIT\n"
    knock = cases.flow("198.51.100.1", HOST["ip"], "tcp", 23)
    flows = [knock | {"pause": seconds} for seconds in (0, 0.6, 1.5, 0)]
    [stories] = assert_same(NFT_HOST, through_iptables("client", [Trial("ip", rules, flows)]))
    assert [story != ["first: nothing"] for story in stories] == [True, False, True, False]


def table(chain, *rules, name="filter"):
    return "".join(f"{line}\n" for line in [f"*{name}", *(f"-A {chain} {rule}" for rule in rules), "COMMIT"])


def peers(family, *numbers):
    return [FAMILIES[family]["address"].format(number) for number in numbers]


def call(family, peer, port, protocol="tcp", **others):
    return cases.flow(peer, HOST[family], protocol, port, **others)


def arrivals(family, rules, flows):
    """For each flow, + if its first packet is delivered and - if not, as both iptables and the translation have it."""
    [stories] = assert_same(NFT_HOST, through_iptables("client", [Trial(family, rules, flows)]))
    return "".join("+" if story[0].startswith("first: in ") else "-" for story in stories)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("case", "ports", "expected"),
    [
        ("recent-throttle", [22] * 40, "+++" + "-" * 37),
        ("recent-ban", [80, 81, 80, 22], "+---"),
        ("recent-knock", [22, 7002, 22, 7001, 80, 7002, 22, 7001, 7002, 22, 22], "---------+-"),
    ],
)
def test_a_list_remembers_one_peer_and_not_the_next(family, case, ports, expected):
    peer, other = peers(family, 1, 2)
    flows = [call(family, peer, port) for port in ports] + [call(family, other, ports[0])]
    assert arrivals(family, cases.PATHS[case].read_text(), flows) == expected + expected[0]


def test_the_ssh_rules_that_all_depend_on_a_list_still_let_in_and_cut_off():
    flows = [call("ip", "198.51.100.1", 22)] * 7
    assert arrivals("ip", cases.PATHS["recent-guards-ssh"].read_text(), flows) == "++++---"


def test_each_hit_leaves_the_window_at_its_own_time():
    rules = table(
        "INPUT",
        "-p tcp --dport 1 -m recent --set",
        "-p tcp --dport 2 -m recent --rcheck --seconds 3 --hitcount 2 -j DROP",
    )
    twice, once = peers("ip", 1, 2)
    # Both fill the window. 1.5 s later one has two more hits and the other one, and then the first hits expire.
    flows = [call("ip", peer, 1) for peer in (twice, twice, once, once)] + [call("ip", once, 2)]
    flows += [call("ip", twice, 1, pause=1.5), call("ip", twice, 1), call("ip", once, 1)]
    flows += [call("ip", twice, 2, pause=1.7), call("ip", once, 2), call("ip", twice, 2, pause=1.5)]
    assert arrivals("ip", rules, flows) == "++++-" + "+++" + "-++"


def test_the_most_hits_that_a_list_can_count():
    rules = table("INPUT", "-m recent --set", "-m recent --rcheck --seconds 900 --hitcount 255 -j DROP")
    assert arrivals("ip", rules, [call("ip", "198.51.100.1", 23)] * 256) == "+" * 254 + "--"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--connlimit-above 2 -j DROP", "++-++++"),
        ("--connlimit-above 2 --connlimit-mask {prefix} -j DROP", "++--+++"),
        ("--connlimit-above 3 --connlimit-daddr -j DROP", "+++---+"),
        ("--connlimit-above 3 --connlimit-mask 0 -j DROP", "+++---+"),
        ("--connlimit-upto 1 -j ACCEPT\n-A INPUT -p tcp --syn -j DROP", "+--++-+"),
    ],
)
def test_open_connections_count_until_they_close(family, options, expected):
    rules = table("INPUT", "-p tcp --syn -m connlimit " + options.format(prefix=FAMILIES[family]["prefixes"][-1]))
    # The kernel looks for closed connections at most once in a timer tick.
    flows = [
        call(family, peer, 80, sport=2000 + number, stays=number != 5, pause=0.03)
        for number, peer in enumerate(peers(family, 1, 1, 1, 2, 9, 9, 1))
    ]
    assert arrivals(family, rules, flows) == expected


@pytest.mark.parametrize(
    ("case", "ports", "expected"),
    [
        ("xl-hashlimit-port", [53] * 6 + [54], "++----+"),
        ("xl-hashlimit-shared", [53, 54, 53, 54, 55], "++--+"),
        ("xl-hashlimit-udp", [53] * 6 + [54], "+++++-+"),
    ],
)
def test_a_burst_of_datagrams_is_cut_off(case, ports, expected):
    flows = [call("ip", "192.0.2.5", port, "udp", once=True) for port in ports]
    assert arrivals("ip", cases.PATHS[case].read_text(), flows) == expected


@pytest.mark.parametrize(
    ("options", "room"),
    [("--hashlimit-htable-size 2", 16), ("--hashlimit-htable-size 8 --hashlimit-htable-max 5", 8)],
)
def test_a_peer_without_room_for_its_bucket_is_dropped_whatever_the_target(options, room):
    rules = table("INPUT", f"-m hashlimit --hashlimit-upto 1/hour --hashlimit-mode srcip --hashlimit-name a {options}")
    flows = [call("ip", peer, 23) for peer in peers("ip", *range(1, 21), 1)]
    assert arrivals("ip", rules, flows) == "+" * room + "-" * (20 - room) + "+"


def test_a_maximum_of_500_buckets_is_raised_to_the_slots_of_the_table():
    flows = [call("ip", f"198.18.{number // 200}.{number % 200 + 1}", 23) for number in range(520)]
    assert arrivals("ip", cases.PATHS["xl-hashlimit-size"].read_text(), flows) == "+" * 520


@pytest.mark.parametrize(
    "options", ["30/min", "1/hour --hashlimit-htable-expire 1500 --hashlimit-htable-gcinterval 50"]
)
def test_a_bucket_refills_or_is_forgotten(options):
    rules = table("INPUT", f"-m hashlimit --hashlimit-name a --hashlimit-burst 1 --hashlimit-above {options} -j DROP")
    flows = [call("ip", "198.51.100.1", 23, pause=seconds) for seconds in (0, 0.3, 2.2, 0)]
    assert arrivals("ip", rules, flows) == "+-+-"


STATELESS = {
    "PREROUTING": [
        "-m length {}--length 60:300",
        "-m pkttype {}--pkt-type unicast",
        "-m pkttype {}--pkt-type broadcast",
        "-m pkttype {}--pkt-type multicast",
        f"-m mac {{}}--mac-source {PEER_MAC}",
        "-m addrtype {}--dst-type LOCAL",
        "-m addrtype {}--dst-type LOCAL --limit-iface-in",
        "-m addrtype {}--src-type LOCAL --limit-iface-in",
        "-m addrtype {}--dst-type MULTICAST",
        "-m addrtype --src-type UNICAST {}--dst-type UNICAST",
    ],
    "POSTROUTING": [
        "-m owner {}--uid-owner 0",
        "-m owner {}--uid-owner 33-1000",
        "-m owner {}--gid-owner 256-70000",
        "-m owner --uid-owner 1-70000 {}--gid-owner 33",
        "-m owner ! --uid-owner 0 {}--gid-owner 33",
        "-m addrtype {}--dst-type LOCAL",
    ],
    "ip": ["-m addrtype --src-type UNICAST {}--dst-type BROADCAST", "-m addrtype {}--dst-type LOCAL,MULTICAST"],
    "ip6": ["-m rt {}--rt-type 0", "-m rt --rt-type 0 {}--rt-segsleft 1:3", "-m rt"],
}


def stateless_trial(family):
    """Each match, and its negation, logs its own number."""
    generator = Generator(random.Random(family), family)
    rules = [
        f"-A {'PREROUTING' if place == family else place} {match.format(negation)}"
        for place in ("PREROUTING", "POSTROUTING", family)
        for match in STATELESS[place]
        for negation in ("", "! ")
    ]
    lines = [f"{rule} -j NFLOG --nflog-prefix {number}" for number, rule in enumerate(rules)]
    flows = [generator.flow() for dummy in range(250)] + [call(family, HOST[family], 53, flags=RST)]
    return rules, Trial(family, "\n".join(["*mangle", *lines, "COMMIT", ""]), flows)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_stateless_match_and_its_negation_meet_the_same_packets(family):
    rules, trial = stateless_trial(family)
    [stories] = assert_same(NFT_HOST, through_iptables("client", [trial]))
    logged = [set(re.findall(r"nflog 0 '(\d+)'", "".join(story))) for story in stories]
    assert [rule for number, rule in enumerate(rules) if len({str(number) in one for one in logged}) != 2] == []


def mss_trial(family):
    rules = table(
        "POSTROUTING",
        "-p tcp --tcp-flags SYN,RST SYN --dport 81 -j TCPMSS --set-mss 1300",
        "-p tcp --tcp-flags SYN,RST SYN -j TCPMSS --clamp-mss-to-pmtu",
        name="mangle",
    )
    [peer], beyond = peers(family, 1), FAMILIES[family]["beyond"][0]
    offers = ((81, 1460), (81, 1250), (81, 0), (82, 9000))
    flows = [cases.flow(peer, beyond, "tcp", port, mss=mss) for port, mss in offers]
    return Trial(family, rules, [*flows, call(family, HOST[family], 82, mss=9000) | {"from": "local"}])


@pytest.mark.parametrize(("family", "clamped"), [("ip", "1460"), ("ip6", "1440")])
def test_a_segment_size_is_lowered_and_never_raised(family, clamped):
    [stories] = assert_same(NFT_HOST, through_iptables("client", [mss_trial(family)]))
    assert [story[0].partition(" mss ")[2] for story in stories] == ["1300", "1250", "", clamped, "9000"]


def burst_trial(case):
    return Trial("ip", cases.PATHS[case].read_text(), [call("ip", "198.51.100.1", 22)] * 7)


@pytest.mark.parametrize(
    ("trial", "right", "wrong"),
    [
        (burst_trial("recent-throttle"), r"delete @\S+ \{ ip saddr \}", ""),
        (burst_trial("xl-hashlimit-port"), "burst 2", "burst 3"),
        (stateless_trial("ip")[1], "jump mangle_POSTROUTING_at", r"meta skuid 0-99999 \g<0>"),
        (stateless_trial("ip")[1], r" \. iif", ""),
        (mss_trial("ip6"), "rt mtu != 536", ""),
    ],
    ids=["recent", "hashlimit", "owner", "addrtype", "TCPMSS"],
)
def test_the_comparison_notices_a_near_miss(trial, right, wrong):
    originals = through_iptables("client", [trial])
    assert differences(originals, through_ours(NFT_HOST, originals, tamper=lambda text: re.sub(right, wrong, text)))


@pytest.mark.parametrize("family", FAMILIES)
def test_icmp_names_mean_what_iptables_saves_for_them(family):
    rules = "".join(f"-A INPUT -p {FAMILIES[family]['icmp']} {name}\n" for name in ICMP_NAMES[family])
    [original] = through_iptables("client", [Trial(family, f"*filter\n{rules}COMMIT\n", [])])
    assert re.findall(r"-type (\S+)", original.saved) == list(ICMP_NAMES[family].values())
