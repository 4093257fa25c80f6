"""How the rules and interfaces that Docker makes are told from those of the host's owner."""

from __future__ import annotations

import re

from .rule_parser import Option, Rule

ENGINE_INTERFACE = re.compile(r"docker\d+|docker_gwbridge|br-[0-9a-f]{12}|veth\w+")
# Of its nftables back end.
ENGINE_TABLE = "docker-bridges"
# Docker makes this chain, for the owner's rules.
OWNERS_CHAIN = "DOCKER-USER"
# By chain, its rules outside its own chains, apart from the jumps to those: the matches, and a pattern for the target.
_OUTSIDE = {
    OWNERS_CHAIN: [("", "RETURN")],
    "FORWARD": [
        ("", OWNERS_CHAIN),
        ("-i <its bridge>, -o <its bridge>", r"\w+"),
        ("-i <its bridge>, ! -o <its bridge>", r"\w+"),
        ("-o <its bridge>, -m conntrack, --ctstate RELATED,ESTABLISHED", "ACCEPT"),
    ],
    "POSTROUTING": [("-s, ! -o <its bridge>", "MASQUERADE")],
}


def is_engine_chain(name: str) -> bool:
    return name.startswith("DOCKER")


def is_engine_rule(rule: Rule, table: str) -> bool:
    """A jump to one of its chains, or what keeps others from a container's address since Docker 28."""
    if table != "raw":
        return is_engine_chain(rule.target) and rule.target != OWNERS_CHAIN
    return rule.has("-d", ".*/(?:32|128)", negated=False) and rule.has("-i", ENGINE_INTERFACE.pattern, negated=True)


def is_engine_rule_in(chain: str, rule: Rule) -> bool:
    """For a chain that it shares with the owner."""
    if rule.is_goto or len(rule.options) != len(rule.matches) + 1:
        return False
    shape = ", ".join(map(_shape, rule.matches))
    return any(shape == its and re.fullmatch(target, rule.target) for its, target in _OUTSIDE.get(chain, []))


def _shape(option: Option) -> str:
    if option.name in ("-i", "-o") and ENGINE_INTERFACE.fullmatch(option.value):
        return str(option._replace(values=("<its bridge>",)))
    return str(option._replace(values=()) if option.name == "-s" else option)
