"""The ipsets that rules use. They stay where they are, and the journal has a copy for those that a boot loses."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Mapping

from ...._core.host import Host
from ...._core.plan import Plan, Run
from ...._core.record import Record
from ...._system.netfilter.rulesets import Rulesets, having

# In the journal: by name, each set as `ipset save` prints it.
_JOURNALLED = "ipsets"
RESTORE = ("ipset", "-exist", "restore")


@dataclass(frozen=True)
class Sets:
    names: list[str] = field(default_factory=list)
    # Read only before the rules that use them go.
    saved: dict[str, str] = field(default_factory=dict)


def observe(host: Host, live: Rulesets, record: Record, for_removal: bool) -> Sets:
    if not host.has("ipset"):
        return Sets()
    if for_removal and (any(having(live, {"-m": "set"})) or any(having(live, {"-j": "SET"}))):
        saved = parse(host.run(["ipset", "save"]))
        return Sets(list(saved), saved)
    may_ask = not host.only_looks or host.exists("/sys/module/ip_set")
    if record.things(_JOURNALLED) and may_ask and not for_removal:
        return Sets(host.run(["ipset", "list", "-name"]).split())
    return Sets()


def parse(text: str) -> dict[str, str]:
    lines: dict[str, list[str]] = {}
    for line in text.splitlines():
        if (words := line.split(None, 2))[1:] and not re.match("(f2b|fail2ban)-", words[1]):
            lines.setdefault(words[1], []).append(f"{line}\n")
    return {name: "".join(its) for name, its in lines.items()}


def remember(plan: Plan, now: Sets) -> None:
    if now.saved:
        plan.found[_JOURNALLED] = now.saved


def making_missing(now: Sets, record: Record) -> list[Run]:
    missing = {name: text for name, text in record.things(_JOURNALLED).items() if name not in now.names}
    purpose = f"make the ipsets {', '.join(missing)} again, as they were at the switch"
    return [Run(purpose, RESTORE, script_of(missing))] if missing else []


def journalled_script(record: Record) -> str:
    return script_of(record.things(_JOURNALLED))


def script_of(saved: Mapping[str, str]) -> str:
    """A list of sets comes after its members."""
    return "".join(sorted(saved.values(), key=lambda text: " list:set" in text.partition("\n")[0]))
