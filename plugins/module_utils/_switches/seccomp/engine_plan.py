"""Plans the profile that an engine gives to containers which name none."""

from __future__ import annotations

from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.containers.model import BUILTIN, UNCONFINED, DefaultProfile, State


def add(result: Plan, engine: State, default: DefaultProfile, request: Request, record: Record) -> bool:
    """Returns whether the default is unconfined once the plan is in effect."""
    operations_before, disables = len(result.operations), request.state == "disabled"
    if disables:
        _unconfine(result, engine, default, request, record)
    is_bare = disables or _put_back(result, default, request, record) == UNCONFINED
    live, changing = engine.live, len(result.operations) > operations_before
    if live and changing:
        result.found["engines"] = {engine.name: {"unconfined": [one.id for one in live.containers if one.unconfined]}}
    if live and (live.seccomp_profile == UNCONFINED) != is_bare:
        is_new = (changing or not record.things("engines")) if disables else changing and result.keeps_record
        default.bring_into_effect(result, request, may_refuse=is_new)
    elif engine.broken and not disables:
        result.pending.restart.append(engine.service)
    elif engine.broken:
        result.unmet.append(
            f"{engine.title} does not start; 'journalctl -u {engine.name}' says why. Roll back with state=original."
        )
    return is_bare


def _unconfine(result: Plan, engine: State, default: DefaultProfile, request: Request, record: Record) -> None:
    current = default.without_ours(Record())
    if current != UNCONFINED:
        default.change(result, record, UNCONFINED)
        if current != BUILTIN:
            request.require_accepted(
                "custom_seccomp_profile", f"{engine.title}'s default is your own profile, {current}."
            )
    if current != UNCONFINED or record.things("engines"):
        result.gives_up += [
            f"Every {engine.title} container without a profile of its own may make any system call.",
            "A container that starts meanwhile stays unconfined after the undo, until it is recreated.",
        ]


def _put_back(result: Plan, default: DefaultProfile, request: Request, record: Record) -> str:
    found = default.without_ours(record)
    if request.state == "original" or found != UNCONFINED:
        default.take_back(result, record)
        return found
    default.change(result, record, BUILTIN)
    result.keeps_record = True
    return BUILTIN
