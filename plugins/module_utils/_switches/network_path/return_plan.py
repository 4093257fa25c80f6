"""The values that settings go back to. What their owner has set since our change stays."""

from __future__ import annotations

from typing import Mapping

from ..._core.plan import Plan
from ..._core.record import Record
from .features import attempt
from .observe import CONFIGURED, DEVICE_KINDS, SET, Observed
from .settings import IRQBALANCE, Setting, Value, is_met


def returning(result: Plan, observed: Observed, record: Record, found: Mapping[Setting, Value]) -> dict[Setting, Value]:
    """Those that can be given back, the last first. A boot without our script sees to the others."""
    possible = {}
    for setting in reversed(list(found)):
        value, reading = _target(observed, record, setting, found[setting]), observed.readings[setting]
        if "gone" in reading.about:
            continue
        if value != found[setting]:
            result.warnings.append(f"Someone else has changed {setting.title} meanwhile. Their value stays.")
        reason = reading.obstacle or observed.refused.get(attempt(setting, value))
        if not reason or is_met(observed.readings, setting, value):
            possible[setting] = value
            continue
        result.warnings.append(f"Could not restore {setting.title}, because {reason}.")
        is_gone = setting.target not in observed.present if setting.kind in DEVICE_KINDS else "No such file" in reason
        is_replaced = setting.kind == "qdisc" and bool(reading.value and reading.obstacle)
        result.pending.reboot |= not (is_gone or is_replaced or record.survived_a_boot(observed.boot_id))
    return possible


def _target(observed: Observed, record: Record, setting: Setting, found: Value) -> Value:
    if setting == IRQBALANCE:
        # That is a drop-in of ours, whatever it shows.
        return found
    # Our file is read last, so the owner's newer line may never have had its turn.
    configured = observed.configured.get(setting.target) if setting.kind == "sysctl" else None
    is_newer = configured != record.things(CONFIGURED).get(setting.key, configured)
    target = {"value": configured} if configured and is_newer else found
    ours = [value for name, value in record.things(SET).items() if name == attempt(setting, value)]
    theirs = {
        name: now
        for name, now in observed.readings[setting].value.items()
        if (were := [value[name] for value in ours if name in value]) and now not in were and name in found
    }
    return {**target, **theirs}
