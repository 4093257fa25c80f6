"""The same real packets go through iptables and through our translation, and must meet the same fate."""

import os
import random

import pytest

from tests.translation import cases
from tests.translation.compare import NFT_HOST, Trial, assert_same, differences, through_iptables, through_ours
from tests.translation.generate import FAMILIES, Generator

RULESETS = int(os.environ.get("HOTPATH_RULESETS", "8"))
SEED = os.environ.get("HOTPATH_SEED", "")


def lines_of(originals):
    return {line for original in originals for story in original.stories for line in story}


def through_nft_backend(trials):
    """It can take a later fragment's data for ports. So legacy iptables says what its rules mean for fragments."""

    def having(fragmented):
        return [one._replace(flows=[flow for flow in one.flows if flow["fragmented"] == fragmented]) for one in trials]

    whole = through_iptables("client", having(fragmented=False), "nft")
    cut_up = through_iptables("client", having(fragmented=True))
    return whole + [one._replace(saved=other.saved) for one, other in zip(cut_up, whole, strict=True)]


def test_every_case_that_is_not_refused():
    assert_same(NFT_HOST, through_iptables("client", list(cases.translated().values())))


@pytest.mark.parametrize("family", FAMILIES)
def test_random_rulesets(family):
    generator = Generator(random.Random(f"{family}{SEED}"), family)
    trials = [
        Trial(family, generator.ruleset(), [generator.flow() for dummy in range(150)])
        for dummy in range(RULESETS + RULESETS // 4)
    ]
    originals = through_iptables("client", trials[:RULESETS]) + through_nft_backend(trials[RULESETS:])
    assert_same(NFT_HOST, originals)

    # The comparison means something only if the packets met many fates, and sets were in play.
    lines = lines_of(originals)
    assert {"first: nothing", "accepted"} <= lines
    assert all(any(part in line for line in lines) for part in ("answer: ", "too big: in", " mark ", "fragment 2: in"))
    scripts = "".join(original.compiled().script for original in originals)
    assert all(part in scripts for part in ("@addresses", "@combinations", "@live_recent", "@live_hashlimit", "_after"))


@pytest.mark.parametrize("ports", ["--dport 53", "! --dport 8080", "--dport 1:65535"])
@pytest.mark.parametrize("backend", ["legacy", "nft"])
def test_a_later_fragment_matches_no_rule_for_ports(backend, ports):
    rules = f"*mangle\n-A PREROUTING -p udp {ports} -j MARK --set-mark 2\nCOMMIT\n"
    forwarded = cases.flow("198.51.100.4", "203.0.113.1", "udp", 53, fragmented=True)
    [[story]] = through_ours(NFT_HOST, through_iptables("client", [Trial("ip", rules, [forwarded])], backend))
    assert [line.endswith(" mark 0x2") for line in story] == [True, False], story
    assert story[1].startswith("fragment 2: eth0")


@pytest.mark.parametrize("family", FAMILIES)
def test_untracked_ports_keep_the_fate_of_connections(family):
    generator = Generator(random.Random(f"untracked {family}{SEED}"), family)
    trials = [
        Trial(family, generator.server_ruleset(), [generator.server_flow() for dummy in range(100)], (80,))
        for dummy in range(RULESETS)
    ]
    translations = assert_same(NFT_HOST, through_iptables("client", trials))
    assert any("accepted" in story for stories in translations for story in stories)


def test_the_comparison_notices_a_wrong_translation():
    originals = through_iptables("client", [cases.translated()["web-server"]])
    wrong = through_ours(NFT_HOST, originals, tamper=lambda script: script.replace("443", "444"))
    assert differences(originals, wrong)
