"""The same real packets go through iptables and through our translation, and must meet the same fate."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from plugins.module_utils._netfilter import dump, outline
from plugins.module_utils._netfilter.compiler import COMMANDS, compile_rules
from tests.lab.hosts import SSH_CONFIG

RULESETS = int(os.environ.get("HOTPATH_RULESETS", "30"))
PORTS = [22, 53, 80, 81, 443, 1024, 65535]
STATES = ["NEW", "ESTABLISHED", "RELATED", "INVALID", "UNTRACKED"]
CHAINS = ["log", "a-b", "a.b"]
COMMENTS = ["plain", '"two words"', '"say \\"$x\\" # {}"', "x" * 200, '"größe"', '"-j"']
FAMILIES = {
    "ip": {
        "address": "198.51.100.{}",
        "prefixes": [32, 32, 31, 30, 29],
        "destinations": ["192.0.2.1", "192.0.2.1", "203.0.113.1", "203.0.113.9"],
        "icmp": "icmp --icmp-type",
        "types": [0, 8, 13],
        "rejections": "icmp-net-unreachable icmp-host-unreachable icmp-port-unreachable icmp-proto-unreachable "
        "icmp-net-prohibited icmp-host-prohibited icmp-admin-prohibited",
    },
    "ip6": {
        "address": "2001:db8:5::{:x}",
        "prefixes": [128, 128, 127, 126, 125],
        "destinations": ["2001:db8::1", "2001:db8::1", "2001:db8:7::1", "2001:db8:7::9"],
        "icmp": "ipv6-icmp --icmpv6-type",
        "types": [128, 129, 200],
        "rejections": "icmp6-no-route icmp6-adm-prohibited icmp6-addr-unreachable icmp6-port-unreachable",
    },
}


def random_matches(dice, family, chain):
    def maybe_not():
        return dice.choice(["", "", "! "])

    def port_range():
        return ":".join(map(str, sorted(dice.sample(PORTS, dice.choice([1, 2])))))

    low, high = (family["address"].format(number) for number in sorted(dice.sample(range(16), 2)))
    icmp, option = family["icmp"].split()
    transport = f"-p {dice.choice(['tcp', 'udp'])}"
    groups = [
        [f"{maybe_not()}-i {dice.choice(['eth0', 'wan+', 'lo'])}"] if chain != "OUTPUT" else [""],
        [f"{maybe_not()}-o {dice.choice(['eth0', 'eth+', 'lo'])}"] if chain != "INPUT" else [""],
        [
            f"{maybe_not()}-p {dice.choice(['tcp', 'udp', 'gre', icmp])}",
            f"{transport} {maybe_not()}--dport {port_range()}",
            f"{transport} {maybe_not()}--sport {port_range()} {maybe_not()}--dport {port_range()}",
            f"{transport} ! --sport {dice.choice(PORTS)} ! --dport {dice.choice(PORTS)}",
            f"{transport} -m multiport {maybe_not()}--{dice.choice('sd')}ports {port_range()},{port_range()}",
            f"-p {icmp} {maybe_not()}{option} {dice.choice(family['types'])}",
            f"-p {icmp} {option} {dice.choice(family['types'])}/{dice.choice([0, 1])}",
        ],
        [f"-m iprange {maybe_not()}--{dice.choice(['src', 'dst'])}-range {low}-{high}"],
        [f"-m {module} {maybe_not()}--{name} {','.join(dice.sample(STATES, dice.choice([1, 2])))}"
         for module, name in (("state", "state"), ("conntrack", "ctstate"))],
    ]  # fmt: skip
    return " ".join(
        dice.choice(group)
        for group, odds in zip(groups, (0.2, 0.15, 0.7, 0.1, 0.25), strict=True)
        if dice.random() < odds
    )


def random_ruleset(dice, family):
    built_in = ["INPUT", "FORWARD", "OUTPUT"]
    lines = ["*filter", *(f":{chain} {dice.choice(['ACCEPT', 'ACCEPT', 'DROP'])} [0:0]" for chain in built_in)]
    lines += [f":{chain} - [0:0]" for chain in CHAINS]
    for chain in built_in + CHAINS:
        onward = CHAINS[CHAINS.index(chain) + 1 :] if chain in CHAINS else CHAINS
        for _ in range(dice.randint(1, 2 if chain == "OUTPUT" else 6)):
            matches = random_matches(dice, family, chain)
            targets = ["-j ACCEPT", "-j ACCEPT", "-j DROP", "-j RETURN", "", "-j REJECT"]
            targets += [f"-j REJECT --reject-with {dice.choice(family['rejections'].split())}"]
            targets += (
                ["-j REJECT --reject-with tcp-reset"] * 2 * (" -p tcp" in f" {matches}" and "! -p" not in matches)
            )
            target = dice.choice(targets + [f"-{dice.choice('jg')} {name}" for name in onward])
            end = dice.choice(["-s", "-s", "-d"])
            # A run of rules that differ in one address is what becomes a set.
            for _ in range(dice.choice([1, 1, 2, 4])):
                pool = [family["address"].format(dice.randrange(16))] + family["destinations"] * (end == "-d")
                address = (
                    f"{dice.choice(['', '', '', '', '! '])}{end} {dice.choice(pool)}/{dice.choice(family['prefixes'])}"
                )
                if address.startswith("! -s") and dice.random() < 0.5:
                    address += f" ! -d {dice.choice(family['destinations'])}"
                comment = f"-m comment --comment {dice.choice(COMMENTS)}" * (dice.random() < 0.2)
                lines.append(
                    f"-A {chain} {address * (not matches or dice.random() < 0.7)} {matches} {comment} {target}"
                )
    return "\n".join([*lines, "COMMIT", ""])


def random_packet(dice, family):
    protocol = dice.choice(["tcp", "tcp", "udp", "udp", "icmp", "gre"])
    return {
        "wire": dice.choice([0, 0, 1]),
        "source": family["address"].format(dice.randrange(16)),
        "destination": dice.choice(family["destinations"]),
        "protocol": protocol,
        "sport": dice.choice(PORTS),
        "dport": dice.choice([*PORTS, 23, 1023]),
        # SYN, ACK, and the invalid SYN with FIN.
        "flags": dice.choice([2, 2, 16, 3]),
        "type": dice.choice(family["types"]),
        "code": dice.choice([0, 0, 1]),
        "answers_us": protocol == "udp" and dice.random() < 0.5,
    }


def examine(client, jobs):
    client.write("/root/packet_probe.py", Path(__file__).with_name("packet_probe.py").read_text())
    command = ["ssh", "-F", SSH_CONFIG, client.name, "python3 /root/packet_probe.py"]
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("backend", ["legacy", "nft"])
@pytest.mark.parametrize("name", FAMILIES)
def test_random_rulesets(client, name, backend):
    dice, tool = random.Random(f"{name} {backend}"), f"{COMMANDS[name]}-{backend}"
    jobs = [
        {
            "family": name,
            "load": [f"{tool}-restore"],
            "show": [f"{tool}-save"],
            "rules": random_ruleset(dice, FAMILIES[name]),
            "packets": [random_packet(dice, FAMILIES[name]) for _ in range(300)],
        }
        for _ in range(RULESETS)
    ]
    originals = examine(client, jobs)
    compiled = [compile_rules({name: dump.parse(original["shown"], tool)}) for original in originals]
    nft = {"load": ["nft", "-f", "-"], "show": ["nft", "--json", "list", "table", name, "hotpath"]}
    translations = examine(
        client, [{**job, **nft, "rules": one.script} for job, one in zip(jobs, compiled, strict=True)]
    )
    for original, ours, translation in zip(originals, compiled, translations, strict=True):
        assert translation["fates"] == original["fates"], original["shown"] + ours.script
        assert outline.of_listing(json.loads(translation["shown"])["nftables"]).digest() == ours.digests[name]

    # The comparison means something only if the packets met many fates, and sets were in play.
    fates = {fate for original in originals for fate in original["fates"]}
    assert {"dropped", "not let out", "delivered", "delivered, tcp 20", "tcp 2"} <= fates
    assert len(fates) > 20
    assert sum("@addresses" in one.script for one in compiled) > RULESETS / 3
