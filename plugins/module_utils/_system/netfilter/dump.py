"""The iptables-save format, down to tables, chains and the text of each rule."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Callable, Collection, Dict, Iterator, NamedTuple

from ..._core.errors import Refusal
from .rule_parser import MAX_RULES, options_of
from .rule_parser import parse as parse_rule

# By family.
COMMANDS = {"ip": "iptables", "ip6": "ip6tables"}
# Each old loader's files, with the family of the rules in them.
LOADERS = {
    "netfilter-persistent.service": {"/etc/iptables/rules.v4": "ip", "/etc/iptables/rules.v6": "ip6"},
    "iptables.service": {"/etc/sysconfig/iptables": "ip"},
    "ip6tables.service": {"/etc/sysconfig/ip6tables": "ip6"},
}

_COUNTERS = re.compile(r"^\[\d+:\d+\]\s*")
_SECTION = re.compile(r"(?m)^(?=\*)")
_BLANK_TABLE = re.compile(r"\*\w+\n(?:(?::\S+ ACCEPT.*|#.*|)\n)*COMMIT$", re.MULTILINE)


class Backend(NamedTuple):
    """One of the four places where iptables rules live."""

    family: str
    kind: str

    @property
    def command(self) -> str:
        return f"{COMMANDS[self.family]}-{self.kind}"

    @property
    def program(self) -> str:
        """Every iptables since 1.8 has this name for a back end. RHEL 8 has no iptables-nft."""
        return f"xtables-{self.kind}-multi"

    def argv(self, verb: str, *arguments: str) -> tuple[str, ...]:
        return (self.program, f"{COMMANDS[self.family]}-{verb}", *arguments)


BACKENDS = {one.command: one for one in (Backend(family, kind) for family in COMMANDS for kind in ("legacy", "nft"))}


@dataclass
class Table:
    name: str
    # By chain: ACCEPT or DROP, or - for a user chain.
    policies: dict[str, str] = field(default_factory=dict)
    rules: dict[str, list[str]] = field(default_factory=dict)

    @property
    def rule_count(self) -> int:
        return sum(map(len, self.rules.values()))

    @property
    def is_idle(self) -> bool:
        return not self.rules and "DROP" not in self.policies.values()

    @property
    def base_policies(self) -> dict[str, str]:
        return {chain: policy for chain, policy in self.policies.items() if policy != "-"}

    @property
    def text(self) -> str:
        chains = (f":{chain} {policy} [0:0]\n" for chain, policy in self.policies.items())
        rules = (f"-A {chain} {rule}\n" for chain, rule in self.entries())
        return "".join([f"*{self.name}\n", *chains, *rules, "COMMIT\n"])

    def entries(self) -> Iterator[tuple[str, str]]:
        """Each rule, behind its chain."""
        return ((chain, rule) for chain, rules in self.rules.items() for rule in rules)

    def keeping(self, stays: Callable[[str, str], object]) -> Table:
        """With all its chains, and only those entries."""
        chains = {chain: [rule for rule in rules if stays(chain, rule)] for chain, rules in self.rules.items()}
        return Table(self.name, dict(self.policies), {chain: rules for chain, rules in chains.items() if rules})

    def without(self, chains: Collection[str]) -> Table:
        """Also without the jumps to these chains, which iptables would not load."""
        rest = self.keeping(
            lambda chain, rule: not chains or not (chain in chains or parse_rule(rule).target in chains)
        )
        rest.policies = {chain: policy for chain, policy in self.policies.items() if chain not in chains}
        return rest

    def emptied(self) -> Table:
        return Table(self.name, dict.fromkeys(self.base_policies, "ACCEPT"))


Tables = Dict[str, Table]
# By "command table" the text of iptables-save, and by "family table" that of `nft list table`.
Snapshot = Dict[str, str]


def parse(text: str, source: str) -> Tables:
    """The tables that do something. Counters and dates are left out, so equal rules compare equal."""
    if text.count("\n") > 2 * MAX_RULES or text.count("-A ") > MAX_RULES:
        raise Refusal(f"{source} holds more than {MAX_RULES} rules, which is the limit.")
    tables: Tables = {}
    table = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = _COUNTERS.sub("", raw.strip())
        words = line.split(None, 2)
        if line.startswith("# Table `") and "incompatible" in line:
            raise Refusal(f"{source} cannot show all rules ({line[2:]}) Something wrote native nftables rules there.")
        if not line or line.startswith("#"):
            continue
        if table is None and line.startswith("*") and line[1:] not in tables:
            table = tables[line[1:]] = Table(line[1:])
        elif table and line == "COMMIT":
            table = None
        elif table and line.startswith(":") and len(words) > 1 and words[1] in ("ACCEPT", "DROP", "-"):
            table.policies[words[0][1:]] = words[1]
        elif table and words[0] == "-A" and len(words) > 1:
            table.rules.setdefault(words[1], []).append("".join(words[2:]))
        else:
            raise Refusal(f"Line {number} of {source} is not as iptables-save writes it: {line[:200]!r}.")
    if table:
        raise Refusal(f"{source} ends before the COMMIT of its table {table.name}.")
    return {name: table for name, table in tables.items() if not table.is_idle}


def sections(text: str) -> list[str]:
    """Of any file for iptables-restore: what comes before the first table, and then each table."""
    return [section for section in _SECTION.split(text) if section]


def repeated_tables(text: str) -> set[str]:
    """Each time, such a table replaces the one before."""
    names = [section.split()[0] for section in sections(text) if section.startswith("*")]
    return {name for name in names if names.count(name) > 1}


def without_blank_tables(text: str) -> str:
    """Those that only declare chains which accept would load modules for nothing, unless they replace a table."""
    repeated = repeated_tables(text)
    blanks = ((section, _BLANK_TABLE.match(section)) for section in sections(text))
    return "".join(one[blank.end() :] if blank and one.split()[0] not in repeated else one for one, blank in blanks)


def extensions(text: str) -> set[str]:
    """The tables, matches and targets of any file for iptables-restore. The kernel may need a module for each."""
    lines = [" ".join(line.split()) for line in text.split("\n") if not line.lstrip().startswith("#")]
    loaded = (option.value for line in lines for option in options_of(line) if option.name in ("-m", "-j"))
    return {*(line for line in lines if line.startswith("*")), *loaded}


def render(tables: Tables) -> str:
    return "".join(table.text for table in tables.values())
