"""The files that bring the settings back at boot."""

from __future__ import annotations

from shlex import quote
from typing import Mapping

from ..._core import drop_in
from ..._core.plan import Plan, Run
from ..._core.record import Record
from ..._system.network.devices import ONLINE_CPUS
from . import shell
from .observe import DEVICE_KINDS, SCRIPT, SYSCTL_FILE, UNIT, UNIT_FILE, Observed
from .settings import Setting, Value, in_order

_MADE_FOR_THE_CPUS = ("queues", "irqbalance", "interrupts", "xps", "rps")
_ENABLE = Run(f"enable {UNIT}", ("systemctl", "enable", UNIT))
_DISABLE = Run(f"disable {UNIT}", ("systemctl", "disable", UNIT))


def plan(result: Plan, observed: Observed, record: Record, wanted: Mapping[Setting, Value]) -> None:
    texts = {SCRIPT: _script(observed, wanted), UNIT_FILE: _unit(wanted), SYSCTL_FILE: _sysctls(wanted)}
    if observed.is_enabled and not wanted:
        result.operations.append(_DISABLE)
    for path, text in texts.items():
        if wanted and text:
            drop_in.put(result, record, path, observed.files[path], drop_in.HEADER + text)
        else:
            drop_in.take_back(result, record, path, observed.files[path])
    if wanted and not observed.is_enabled:
        result.operations.append(_ENABLE)


def _script(observed: Observed, wanted: Mapping[Setting, Value]) -> str:
    devices = sorted({setting.target for setting in wanted if setting.kind in DEVICE_KINDS})
    lines = [f"await_device {quote(device)}" for device in devices]
    local = [one for one in in_order(wanted) if one.kind in _MADE_FOR_THE_CPUS]
    if local:
        # The disk may have been cloned, or the machine resized. Two queues would then hold 64 CPUs back.
        lines += [
            f'if [ "$(cat {ONLINE_CPUS})" = {quote(observed.online_cpus)} ]; then',
            *(f"    {one.command(wanted[one])}" for one in local),
            "else",
            '    echo "The CPUs have changed, so the queues are left as they are. Run hotpath.linux.apply again." >&2',
            "fi",
        ]
    lines += [one.command(wanted[one]) for one in in_order(wanted) if one not in local]
    # Older versions of ethtool fail where there is nothing to change. What has not worked shows as drift.
    return shell.script([*lines, "exit 0"])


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


def _sysctls(wanted: Mapping[Setting, Value]) -> str:
    """These are set twice. Services start before the script runs, and some sysctls appear only with their module."""
    return "".join(f"{one.target} = {wanted[one]['value']}\n" for one in in_order(wanted) if one.kind == "sysctl")
