"""The iptables-save format, down to tables, chains and the text of each rule."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Dict, NamedTuple

from ..._core.errors import Refusal
from .rule_parser import QUOTED

MAX_RULES = 200_000
# By family.
COMMANDS = {"ip": "iptables", "ip6": "ip6tables"}

_COUNTERS = re.compile(r"^\[\d+:\d+\]\s*")
_COMMENT = re.compile(f"--comment {QUOTED}")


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

    def emptied(self) -> Table:
        return Table(self.name, dict.fromkeys(self.base_policies, "ACCEPT"))


Tables = Dict[str, Table]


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


def with_comments_on_one_line(listing: str) -> str:
    """iptables-save prints a line break in a comment as it is, and iptables-restore cannot read that back."""
    return _COMMENT.sub(lambda comment: comment[0].replace("\n", " "), listing)


def render(tables: Tables) -> str:
    lines = []
    for table in tables.values():
        lines.append(f"*{table.name}")
        lines += [f":{chain} {policy} [0:0]" for chain, policy in table.policies.items()]
        lines += [f"-A {chain} {rule}" for chain, rules in table.rules.items() for rule in rules]
        lines.append("COMMIT")
    return "".join(f"{line}\n" for line in lines)
