"""From a preset or names to the vulnerabilities whose mitigations go off on this CPU."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, field, replace
from typing import Iterable, Mapping, Sequence

from ..._core.errors import Refusal
from ..._core.machine import Machine
from ..._core.plan import Request
from .sysfs import Exposure
from .table import API_SERVER, BY_NAME, TABLE, Vulnerability

_SPELLINGS = {spelling: one for one in TABLE for spelling in (one.name, *one.aliases)}


@dataclass(frozen=True)
class Selection:
    architecture: str
    intel: bool
    # Those that a parameter can change on this CPU and kernel.
    switchable: list[Vulnerability]
    off: list[Vulnerability] = field(default_factory=list)
    kept: list[Vulnerability] = field(default_factory=list)
    # By the request or its preset. The others that are off go with these, or with everything.
    named: list[Vulnerability] = field(default_factory=list)
    # Asked for, but this kernel does not list them.
    unreported: list[Vulnerability] = field(default_factory=list)
    # Whether mitigations=off does the job.
    by_one_word: bool = False
    # An older kernel ignores the whole of a mitigations= that names an attack vector.
    reads_vectors: bool = False
    # Whether Retbleed's mitigation relies on STIBP here, as on Zen 1 and 2 with sibling threads.
    needs_stibp: bool = False

    def taking_along(self, one: Vulnerability) -> list[Vulnerability]:
        """Those that cannot go off on this CPU without this one."""
        return [other for other in self.switchable if other is not one and one.name in other.coupled(self.intel)]

    def weakening(self, one: Vulnerability) -> list[Vulnerability]:
        """Those without which this one stays on, but no longer holds against sibling threads."""
        return [other for other in self.switchable if self.needs_stibp and one.name in other.guards_siblings_for]

    def require_independent(self, kept: Vulnerability, off: Sequence[Vulnerability]) -> None:
        stibp = "on this CPU it needs that one's STIBP against sibling threads"
        reasons = [(other, other.coupling) for other in self.taking_along(kept)]
        for other, reason in [*reasons, *((other, stibp) for other in self.weakening(kept))]:
            if other in off:
                raise Refusal(f"{kept.name} cannot be kept while {other.name} is off: {reason}. Keep both or neither.")

    def switching_off(self, asked: Iterable[Vulnerability]) -> Selection:
        chosen = [one for one in asked if one in self.switchable and one not in self.kept]
        for one in self.kept:
            self.require_independent(one, chosen)
        along = [one for one in self.switchable if any(other in chosen for other in self.taking_along(one))]
        return replace(self, off=[one for one in self.switchable if one in chosen or one in along])

    def parts(self) -> list[Selection]:
        """Those that are off, in the groups that can go separately."""
        groups: list[list[Vulnerability]] = []
        for one in self.off:
            tied = [group for group in groups if any(self._are_tied(one, other) for other in group)]
            groups = [*(group for group in groups if group not in tied), [*(o for group in tied for o in group), one]]
        parts = [replace(self, off=sorted(group, key=TABLE.index), by_one_word=False) for group in groups]
        return sorted(parts, key=lambda part: TABLE.index(part.off[0]))

    def _are_tied(self, one: Vulnerability, other: Vulnerability) -> bool:
        """Where they share a cost, neither would show a price without the other."""
        shares = one.shares_cost_with == other.name and not self.intel
        return shares or one in self.taking_along(other) or other in self.taking_along(one)


def of_host(statuses: Mapping[str, Exposure], machine: Machine) -> Selection:
    switchable = [
        one
        for one in TABLE
        if one.name in statuses and statuses[one.name].can_change and one.words(machine.architecture)
    ]
    version = tuple(map(int, re.findall(r"\d+", machine.kernel)[:2]))
    reads_vectors = machine.architecture == "x86_64" and version >= (6, 17)
    intel = machine.cpu_vendor == "GenuineIntel"
    needs_stibp = not intel and BY_NAME["retbleed"] in switchable and "SMT disabled" not in statuses["retbleed"].status
    return Selection(machine.architecture, intel, switchable, reads_vectors=reads_vectors, needs_stibp=needs_stibp)


def select(request: Request, statuses: Mapping[str, Exposure], machine: Machine) -> Selection:
    # One that is newer than the table is kept by naming all the others in place of mitigations=off.
    newer = {name: Vulnerability(name, "", ()) for name in statuses if name not in _SPELLINGS}
    named = _resolve(request.names("vulnerabilities"), _SPELLINGS)
    kept = _resolve(request.names("keep"), {**_SPELLINGS, **newer})
    for one in named:
        if one in kept:
            raise Refusal(f"{one.name} is in both vulnerabilities and keep. Take it out of one.")
    everything = request.options.get("preset") == "all" and not named
    asked = named or ([] if everything else [BY_NAME[name] for name in API_SERVER])
    host = of_host(statuses, machine)
    return replace(
        host,
        kept=[one for one in (*host.switchable, *newer.values()) if one in kept],
        named=asked,
        unreported=[one for one in asked if one.name not in statuses and one not in kept],
        # The parameter came with the mds file, in mainline and in the backports.
        by_one_word=everything and not kept and "mds" in statuses,
    ).switching_off(asked or TABLE)


def _resolve(typed: Sequence[str], spellings: Mapping[str, Vulnerability]) -> list[Vulnerability]:
    found = []
    for name in typed:
        spelling = name.lower().replace("-", "_").replace(" ", "_")
        if spelling not in spellings:
            # A far-fetched guess would have the user switch off another mitigation than they meant.
            near = difflib.get_close_matches(spelling, spellings, n=1, cutoff=0.8)
            hint = f"Did you mean {near[0]}?" if near else f"These can: {', '.join(BY_NAME)}."
            raise Refusal(f"'{name}' is not a vulnerability that can be switched. {hint}")
        found.append(spellings[spelling])
    return found
