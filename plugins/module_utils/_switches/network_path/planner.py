"""From the features' wishes and the journal to the settings that change."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Mapping

from ..._core import objections
from ..._core.errors import Refusal, listed
from ..._core.plan import Findings, Plan, Request
from ..._core.record import Record
from ..._system.network import namespaces, sysctl_parser
from ..._system.network.devices import Device
from . import boot_plan, features, renaming, rivals, sysctl_plan
from .observe import CONFIGURED, REFUSED, RELEASED, SET, VALUES, Observed
from .options import Options, options_of
from .settings import DEVICE_KINDS, IRQBALANCE, KINDS, Reading, SetSetting, Setting, Value, in_order, is_met
from .wish import Scope, Wish, attempt

# A running service keeps what these were when it opened its socket, or the device when it came up.
_READ_ONCE = {
    *(f"net.core.{name}" for name in ("somaxconn", "busy_read", "rmem_default", "wmem_default", "default_qdisc")),
    *(f"net.ipv4.{name}" for name in ("tcp_fastopen", "tcp_rmem", "tcp_wmem")),
}


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    record = replace(record, found=renaming.renamed(record.found, observed.new_names))
    options, found = options_of(request), _found(observed, record)
    devices = _devices(observed, options)
    seats = renaming.seats_of(devices, options.interfaces)
    scope = Scope(observed, options, devices, request.accepts(features.STOPPED_LISTENERS), found)
    own, obstacles = sysctl_plan.wishes(scope)
    wished = [*features.wishes(scope), *own]
    wanted = {setting: value for wish in wished for setting, value in wish.values.items()}
    risks = _out_of_reach(observed, {one: wanted[one] for one in wanted if one not in found})
    objections.require_none(request, obstacles, risks)
    result = Plan(supersedes=(VALUES, RELEASED, SET, CONFIGURED))
    returning = _returning(result, observed, record, {one: found[one] for one in found if one not in wanted})
    needed = {setting for wish in own if wish.sysctl and not wish.sysctl.is_optional for setting in wish.values}
    changes = _changes(observed, {**returning, **wanted}, needed)
    result.operations += [*_lowering(observed, changes, {**found, **returning}), *changes]
    result.on_trial = len(result.operations)
    at_boot = {setting: value for wish in wished for setting, value in (wish.at_boot or wish.values).items()}
    boot_plan.plan(result, observed, record, at_boot, seats)
    result.only_tidies = not (result.on_trial or record.exists)
    first = {**{setting: _present(observed, setting, value) for setting, value in wanted.items()}, **found}
    ever_set = [*((one, value) for one in found for value in _set_earlier(record, one)), *wanted.items()]
    earlier = {one.key: record.things(CONFIGURED)[one.key] for one in found if one.key in record.things(CONFIGURED)}
    configured = {one.key: observed.configured.get(one.target) for one in first if one.kind == "sysctl"}
    findings: Findings = {
        VALUES: {setting.key: value for setting, value in first.items()},
        RELEASED: {setting.key: True for setting in returning if request.state == "tuned"},
        REFUSED: observed.refused,
        SET: {attempt(setting, value): value for setting, value in ever_set},
        CONFIGURED: {**configured, **earlier},
        renaming.SEATS: seats,
    }
    result.found = renaming.renamed(findings, observed.old_names)
    _tell(result, observed, wished, first)
    result.warnings += rivals.overruling(observed.rivals, wanted)
    result.returns["devices"] = {
        device.name: {"driver": device.driver, "queues": observed.most_queues(device.name), "cpus": len(observed.cpus)}
        for device in devices
        if any(wish.values and not wish.sysctl and wish.name != "reno" for wish in wished)
    }
    return result


def _found(observed: Observed, record: Record) -> dict[Setting, Value]:
    """What a request no longer wants is given back once. From then on it is its owner's again."""
    released, now = record.things(RELEASED) if record.applied_at else {}, observed.readings
    found = {Setting.of(key): value for key, value in record.things(VALUES).items() if key not in released}
    # An interface that has appeared under a pattern of ours would otherwise have started with the default.
    earlier = options_of(record.request).sysctls
    for name, key in sysctl_plan.owners_of(earlier, observed).items():
        new, default = Setting("sysctl", name), Setting("sysctl", sysctl_parser.default_for(name))
        if name != key and earlier[key].value is not None and new != default:
            present = now[new].value.get("value", "")
            is_from_our_file = present == sysctl_parser.as_printed(name, str(earlier[key].value), present)
            if now[default].value and (is_from_our_file or now[new].value in _set_earlier(record, default)):
                found.setdefault(new, found.get(default, now[default].value))
    # A sysctl goes with its interface or module.
    return {one: found[one] for one in found if not (one.kind == "sysctl" and now[one].is_missing)}


def _present(observed: Observed, setting: Setting, wanted: Value) -> Value:
    """irqbalance may be installed later, and a queue that is added later starts without a least byte limit."""
    later = dict.fromkeys(wanted, "0") if setting.kind == "byte_limits" else {}
    return {"spares": ""} if setting == IRQBALANCE else {**later, **observed.readings[setting].value}


def _devices(observed: Observed, options: Options) -> list[Device]:
    if not set(options.features) - {"reno"}:
        return []
    if not options.interfaces and not observed.default_interface:
        raise Refusal("This host has no default route. Name the device that carries the API's traffic in interfaces.")
    names = options.interfaces or [str(observed.default_interface)]
    for name in names:
        if not observed.devices[name]:
            raise Refusal(f"This host has no network device {name}. 'ip link' lists the names.")
    return list({device.name: device for name in names for device in observed.devices[name]}.values())


def _out_of_reach(observed: Observed, new: Mapping[Setting, Value]) -> list[tuple[str, str]]:
    own = [
        setting.target
        for setting, value in new.items()
        if setting.kind == "sysctl"
        and namespaces.has_its_own(setting.target)
        and not is_met(observed.readings, setting, value)
    ]
    cause = (
        f"{listed(own)} would not reach the containers that run with a network of their own "
        f"({listed(observed.bridged)}), so no load can show what that does to them. A container may still inherit "
        "the value when it next starts. Set it in the container's own sysctls, or leave it out."
    )
    return [("bridged_containers", cause)] if own and observed.bridged else []


def _changes(observed: Observed, targets: Mapping[Setting, Value], needed: set[Setting]) -> list[SetSetting]:
    now, order = observed.readings, in_order(targets)
    spared = targets.get(IRQBALANCE, {}).get("spares", "").split()
    if IRQBALANCE in targets and not spared:
        # It may have been told to leave them alone anyway, so they get their old places first.
        order.sort(key=lambda one: one == IRQBALANCE)
    changes: list[SetSetting] = []
    for setting in order:
        value, is_reset = targets[setting], any(setting in dict(one.resets) for one in changes)
        if is_reset or not is_met(now, setting, value, spared):
            before = _present(observed, setting, value) if setting.kind == "byte_limits" else now[setting].value
            change = SetSetting(_purpose(setting, value), setting, before, value, setting not in needed)
            changes.append(_with_side_effects(change, now, order) if setting.kind == "queues" else change)
    return [replace(one, beside=_kin(one, changes)) if one.setting.kind == "sysctl" else one for one in changes]


def _kin(change: SetSetting, changes: list[SetSetting]) -> tuple[tuple[Setting, Value, Value], ...]:
    """The kernel checks a sysctl only against those in its folder that begin with the same word."""
    stem = re.sub(r"_[^.]*$", "_", change.setting.target)
    kin = (one for one in changes if one is not change and one.setting.target.startswith(stem))
    return tuple((one.setting, one.before, one.after) for one in kin if one.setting.kind == "sysctl")


def _lowering(observed: Observed, changes: list[SetSetting], found: Mapping[Setting, Value]) -> list[SetSetting]:
    """A queue that goes out of use keeps its byte limit, and can no longer be given its old one."""
    limits = [Setting("byte_limits", one.setting.target) for one in changes if one.setting.kind == "queues"]
    return [
        SetSetting(_purpose(one, found[one]), one, observed.readings[one].value, found[one], True)
        for one in limits
        if one in found and not is_met(observed.readings, one, found[one])
    ]


def _with_side_effects(change: SetSetting, now: Mapping[Setting, Reading], targets: list[Setting]) -> SetSetting:
    device = change.setting.target
    resets = [one for one in targets if KINDS[one.kind].follows_queues and one.target in (device, "")]
    # Some drivers, such as i40e, also forget their interrupt moderation.
    keeps = [one for one in now if one == Setting("coalescing", device) and not now[one].obstacle]
    return replace(
        change,
        resets=tuple((one, now[one].value) for one in resets if now[one].value),
        keeps=tuple((one, now[one].value) for one in keeps),
    )


def _purpose(setting: Setting, value: Value) -> str:
    if setting.kind == "service":
        return f"{'stop' if value['state'] == 'stopped' else 'start'} {setting.target}"
    if setting.kind == "irqbalance":
        spared = value["spares"].replace(" ", ", ")
        return f"restart irqbalance, {f'kept off the interrupts of {spared}' if spared else 'with all its interrupts'}"
    is_bare = setting.kind in ("sysctl", "qdisc", "gro")
    shown = [one if is_bare else f"{name}={one or 'none'}" for name, one in value.items()]
    return f"set {setting.title} to {' '.join(shown[:8])}{' …' if shown[8:] else ''}"


def _tell(result: Plan, observed: Observed, wished: list[Wish], first: Mapping[Setting, Value]) -> None:
    def differs(setting: Setting, value: Value) -> bool:
        was = first[setting] if observed.readings[setting].value else {}
        return any(was[name] != one for name, one in value.items() if name in was)

    changing = [wish for wish in wished if any(differs(*one) for one in wish.values.items())]
    left_out = {what: reason for wish in wished for what, reason in wish.left_out.items()}
    result.gives_up = [wish.gives_up for wish in changing]
    result.returns.update(parts=list(map(_part, changing)), left_out=left_out)
    told = [f"Left out: {what}, because {reason}." for what, reason in left_out.items()]
    if told and not any(wish.values or wish.holds for wish in wished):
        result.unmet += ["Nothing that was asked for can be set on this host.", *told]
    else:
        result.warnings += told
    result.warnings += [
        f"{wish.name} may count only for sockets and devices that are set up afterwards. Restart the service, and "
        "measure it as a step of your own that does so."
        for wish in changing
        if wish.name in _READ_ONCE and result.on_trial
    ]


def _part(wish: Wish) -> dict[str, Any]:
    sysctls = {"-" * wish.sysctl.is_optional + wish.name: wish.sysctl.value} if wish.sysctl else {}
    # In the other spelling, so that they do not replace those lines where parts are joined.
    sysctls.update({f"-{sysctl_parser.slashed(name)}": None for name in wish.spared})
    options = {"features": [] if wish.sysctl else [wish.name], "sysctls": sysctls}
    return {"name": wish.name, "options": options, "gives_up": [wish.gives_up]}


def _returning(
    result: Plan, observed: Observed, record: Record, found: Mapping[Setting, Value]
) -> dict[Setting, Value]:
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
        is_gone = setting.kind in DEVICE_KINDS and setting.target not in observed.present
        is_replaced = setting.kind == "qdisc" and bool(reading.value and reading.obstacle)
        result.pending.reboot |= not (is_gone or is_replaced or record.survived_a_boot(observed.boot_id))
    return possible


def _target(observed: Observed, record: Record, setting: Setting, found: Value) -> Value:
    """The value that it goes back to. What its owner has set since our change stays."""
    if setting == IRQBALANCE:
        # That is a drop-in of ours, whatever it shows.
        return found
    # Our file is read last, so the owner's newer line may never have had its turn.
    configured = observed.configured.get(setting.target) if setting.kind == "sysctl" else None
    is_newer = configured != record.things(CONFIGURED).get(setting.key, configured)
    target = {"value": configured} if configured and is_newer else found
    ours = _set_earlier(record, setting)
    theirs = {
        name: now
        for name, now in observed.readings[setting].value.items()
        if (were := [value[name] for value in ours if name in value]) and now not in were and name in found
    }
    return {**target, **theirs}


def _set_earlier(record: Record, setting: Setting) -> list[Value]:
    return [value for name, value in record.things(SET).items() if name == attempt(setting, value)]
