"""The same real packets go through iptables and through our translation, and must meet the same fate."""

import os
import random
import re

import pytest

from plugins.module_utils._nft.values import ICMP_NAMES
from tests.translation import cases
from tests.translation.compare import Trial, assert_same, differences, through_iptables, through_ours
from tests.translation.generate import FAMILIES, Generator
from tests.translation.packet_probe import ACK, FIN, HOST, RST, SYN

RULESETS = int(os.environ.get("HOTPATH_RULESETS", "8"))
SEED = os.environ.get("HOTPATH_SEED", "")
# Where the translation is loaded: "local" tries this machine's version of nft.
NFT_HOST = os.environ.get("HOTPATH_NFT_HOST", "client")


def lines_of(originals):
    return {line for original in originals for story in original.stories for line in story}


def test_every_case_that_is_not_refused():
    assert_same(NFT_HOST, through_iptables("client", list(cases.translated().values())))


@pytest.mark.parametrize("family", FAMILIES)
def test_random_rulesets(family):
    generator = Generator(random.Random(f"{family}{SEED}"), family)
    originals = []
    for backend, count in (("legacy", RULESETS), ("nft", RULESETS // 4)):
        trials = [Trial(family, generator.ruleset(), [generator.flow() for _ in range(150)]) for _ in range(count)]
        originals += through_iptables("client", trials, backend)
    assert_same(NFT_HOST, originals)

    # The comparison means something only if the packets met many fates, and sets were in play.
    lines = lines_of(originals)
    assert {"first: nothing", "accepted"} <= lines
    assert all(any(part in line for line in lines) for part in ("answer: ", "too big: in", " mark ", "fragment 2: in"))
    scripts = "".join(original.compiled().script for original in originals)
    assert all(part in scripts for part in ("@addresses", "@combinations"))


@pytest.mark.parametrize("family", FAMILIES)
def test_untracked_ports_keep_the_fate_of_connections(family):
    generator = Generator(random.Random(f"untracked {family}{SEED}"), family)
    trials = [
        Trial(family, generator.server_ruleset(), [generator.server_flow() for _ in range(100)], (80,))
        for _ in range(RULESETS)
    ]
    translations = assert_same(NFT_HOST, through_iptables("client", trials))
    assert any("accepted" in story for stories in translations for story in stories)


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
    assert all(line.endswith("tracked") or line == "accepted" for line in tracked)
    assert all(line.endswith("nothing") for story in refused for line in story)


def test_a_limit_refills_at_its_rate():
    rules = "*filter\n:INPUT DROP [0:0]\n-A INPUT -p tcp -m limit --limit 30/min --limit-burst 1 -j ACCEPT\nCOMMIT\n"
    knock = cases.flow("198.51.100.1", HOST["ip"], "tcp", 23)
    flows = [knock | {"pause": seconds} for seconds in (0, 0.6, 1.5, 0)]
    [stories] = assert_same(NFT_HOST, through_iptables("client", [Trial("ip", rules, flows)]))
    assert [story != ["first: nothing"] for story in stories] == [True, False, True, False]


def test_the_comparison_notices_a_wrong_translation():
    originals = through_iptables("client", [cases.translated()["web-server"]])
    wrong = through_ours(NFT_HOST, originals, tamper=lambda script: script.replace("443", "444"))
    assert differences(originals, wrong)


@pytest.mark.parametrize("family", FAMILIES)
def test_icmp_names_mean_what_iptables_saves_for_them(family):
    rules = "".join(f"-A INPUT -p {FAMILIES[family]['icmp']} {name}\n" for name in ICMP_NAMES[family])
    [original] = through_iptables("client", [Trial(family, f"*filter\n{rules}COMMIT\n", [])])
    assert re.findall(r"-type (\S+)", original.saved) == list(ICMP_NAMES[family].values())
