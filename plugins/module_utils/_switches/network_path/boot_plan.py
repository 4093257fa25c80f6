"""The files that bring the settings back at boot."""

from __future__ import annotations

import re
from shlex import join, quote
from typing import Mapping

from ..._core import drop_in
from ..._core.plan import Plan, Run
from ..._core.record import Record
from ..._system.network.devices import ONLINE_CPUS
from . import shell
from .observe import SCRIPT, SYSCTL_FILE, UNIT, UNIT_FILE, Observed
from .settings import DEVICE_KINDS, IRQBALANCE, KINDS, Setting, Value, in_order

_MADE_FOR_THE_CPUS = ("queues", "irqbalance", "interrupts", "xps", "rps")
_ENABLE = Run(f"enable {UNIT}", ("systemctl", "enable", UNIT))
_DISABLE = Run(f"disable {UNIT}", ("systemctl", "disable", UNIT))


def plan(
    result: Plan, observed: Observed, record: Record, wanted: Mapping[Setting, Value], seats: Mapping[str, list[str]]
) -> None:
    sysctls = _sysctls(observed, wanted)
    texts = {SCRIPT: _script(observed, wanted, seats), UNIT_FILE: _unit(wanted), SYSCTL_FILE: sysctls}
    if observed.is_enabled and not wanted:
        result.operations.append(_DISABLE)
    for path, text in texts.items():
        if wanted and text:
            drop_in.put(result, record, path, observed.files[path], drop_in.HEADER + text)
        else:
            drop_in.take_back(result, record, path, observed.files[path])
    if wanted and not observed.is_enabled:
        result.operations.append(_ENABLE)


def _script(observed: Observed, wanted: Mapping[Setting, Value], seats: Mapping[str, list[str]]) -> str:
    """A device with a seat is looked up at boot, so the text is the same on a clone whose card has another name."""
    old = {name: observed.old_names.get(name, name) if name in seats else name for name in _devices_in(wanted)}
    variables = {name: f"device{number}" for number, name in enumerate(sorted(old, key=old.__getitem__), 1)}
    lines = [f"{one}=$(await_device {join([old[name], *seats.get(name, [])])})" for name, one in variables.items()]
    # By variable, since the new names may sort otherwise.
    order = sorted(in_order(wanted), key=lambda one: (list(KINDS).index(one.kind), variables.get(one.target, "")))
    local = [one for one in order if one.kind in _MADE_FOR_THE_CPUS]
    if local:
        # The disk may have been cloned, or the machine resized. Two queues would then hold 64 CPUs back.
        lines += [
            f'if [ "$(cat {ONLINE_CPUS})" = {quote(observed.online_cpus)} ]; then',
            *(f"    {_command(one, wanted[one], variables)}" for one in local),
            "else",
            '    echo "The CPUs have changed, so the queues are left as they are. Run hotpath.linux.apply again." >&2',
            "fi",
        ]
    lines += [_command(one, wanted[one], variables) for one in order if one not in local]
    # Older versions of ethtool fail where there is nothing to change. What has not worked shows as drift.
    return shell.script([*lines, "exit 0"])


def _devices_in(wanted: Mapping[Setting, Value]) -> set[str]:
    return {setting.target for setting in wanted if setting.kind in DEVICE_KINDS}


def _command(setting: Setting, value: Value, variables: Mapping[str, str]) -> str:
    """With a variable in place of each device's name. No name has a colon, and the shell's quoting leaves one alone."""
    if setting == IRQBALANCE:
        value = {"spares": " ".join(f":{variables[name]}:" for name in value["spares"].split())}
    elif setting.kind in DEVICE_KINDS:
        setting = Setting(setting.kind, f":{variables[setting.target]}:")
    else:
        return setting.command(value)
    return re.sub(r":(device\d+):", r'"$\1"', setting.command(value))


def _unit(wanted: Mapping[Setting, Value]) -> str:
    services = "".join(f" {setting.target}" for setting in in_order(wanted) if setting.kind == "service")
    return f"""[Unit]
Description=The network settings that hotpath.linux keeps
Wants=network-online.target
After=network-online.target irqbalance.service tuned.service{services}

[Service]
Type=oneshot
TimeoutStartSec=300
ExecStart=/bin/sh {SCRIPT}

[Install]
WantedBy=multi-user.target
"""


def _sysctls(observed: Observed, wanted: Mapping[Setting, Value]) -> str:
    """These are set twice. Services start before the script runs, and some sysctls appear only with their module."""
    sysctls = {one.target: wanted[one] for one in wanted if one.kind == "sysctl"}
    excepted = {name for value in sysctls.values() for name in value.get("except", "").split()}
    # A line for one that another file sets would cancel that.
    spared = sorted(excepted - {*sysctls, *observed.configured})
    return "".join([*(f"{name} = {sysctls[name]['value']}\n" for name in sysctls), *(f"-{name}\n" for name in spared)])
