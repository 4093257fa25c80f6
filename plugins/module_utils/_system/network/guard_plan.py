"""Plans a guard. It is loaded before the network comes up, and again whenever something erases all tables."""

from __future__ import annotations

import hashlib
from typing import Sequence

from ..._core import drop_in
from ..._core.plan import Plan, Run
from ..._core.record import Record
from ..systemd.units import RELOAD
from .guard import Guard

NEEDS_NFT = "Install nftables, whose own service need not run."


def put(plan: Plan, guard: Guard, record: Record, hook: str, rules: Sequence[str], purpose: str) -> None:
    """`hook` comes with its priority. The rules see no packet from loopback."""
    labelled = {hashlib.sha256(rule.encode()).hexdigest()[:12]: rule for rule in ("iif lo accept", *rules)}
    lines = "".join(f'        {rule} comment "{label}"\n' for label, rule in labelled.items())
    table = f"table {guard.table}"
    text = (
        f"{table}\ndelete {table}\n{table} {{\n    chain guard {{\n        type filter hook {hook}\n{lines}    }}\n}}\n"
    )
    for path, content in ((guard.rules_file, text), (guard.unit_file, _unit(guard))):
        drop_in.put(plan, record, path, guard.files[path], drop_in.HEADER + content)
    if guard.loaded != set(labelled):
        plan.operations.append(Run(purpose, ("nft", "-f", guard.rules_file)))
    if not (guard.is_enabled and guard.is_steady):
        plan.operations.append(Run(f"enable and start {guard.unit}", ("systemctl", "enable", "--now", guard.unit)))


def take_back(plan: Plan, guard: Guard, record: Record) -> None:
    if guard.rules_file not in record.files:
        return
    if guard.is_enabled:
        plan.operations.append(Run(f"disable {guard.unit}", ("systemctl", "disable", guard.unit)))
    if guard.runs:
        plan.operations.append(Run(f"stop {guard.unit}", ("systemctl", "stop", guard.unit)))
    if guard.loaded is not None:
        plan.operations.append(Run(f"delete the table {guard.table}", ("nft", "delete", "table", *guard.table.split())))
    before = len(plan.operations)
    for path, text in guard.files.items():
        drop_in.take_back(plan, record, path, text)
    plan.operations += [RELOAD] if plan.operations[before:] else []


def _unit(guard: Guard) -> str:
    """Stopping it leaves the table in place."""
    load = f"nft -f {guard.rules_file}"
    reload = f"nft list table {guard.table} >/dev/null 2>&1 || {load}"
    return f"""[Unit]
Description=Keeps closed what was closed before hotpath.linux switched {guard.switch}
DefaultDependencies=no
Wants=network-pre.target
After=local-fs.target nftables.service
Before=network-pre.target shutdown.target
Conflicts=shutdown.target
StartLimitIntervalSec=0

[Service]
ExecStartPre=/bin/sh -c '{load}'
ExecStart=/bin/sh -c 'nft monitor tables | while read -r event; do {reload}; done'
Restart=always
RestartSec=1

[Install]
WantedBy=sysinit.target
"""
