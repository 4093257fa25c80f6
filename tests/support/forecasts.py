"""Answers of hosts that were watched."""

import json
from pathlib import Path

from plugins.module_utils._core.status import blank_fact
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._report import forecast_files

AT = "2026-01-01T00:00:00Z"
MACHINE = {"architecture": "x86_64", "kernel": "6.1.0", "cpu_vendor": "", "cpu_model": "EPYC", "cpus": 8}
MACHINE |= {"distribution": "Debian", "container": False}


def change(switch, state, parts=None, options=None, **more):
    return {
        "switch": switch,
        "state": state,
        "parts": parts or {},
        "options": options or {},
        "added": options or {},
        **more,
    }


MOVE = change(
    "container_network", "host", {"bridge": [10, 14], "filter": [8, 10]}, {"projects": ["shop"]},
    pending={"recreate": ["shop-app-1"]}, accept=["lost_ipv6"],
)  # fmt: skip
NO_FILTER = change(
    "container_forwarding", "direct", {"filter": [8, 10]}, {"features": ["no_bridge_filter"]},
    gives_up=["The packets skip the firewall (no_bridge_filter)."],
)  # fmt: skip
SETS = change("netfilter", "nftables", {"rules": [20, 26]})
NO_FIREWALL = change("netfilter", "disabled", {"rules": [21, 27], "tracking": [4, 6]}, accept=["open_firewall"])


def watched(*changes, busy=4.0, kernel=70.0, **more):
    service = {"kind": "unit", "name": "api.service", "percent": 90, "ports": [8080, 9090]}
    seen = {"seconds": 30, "busy_cpus": busy, "packets_per_second": 9000, "is_idle": False, "as_root": True}
    seen |= {"kernel_percent": kernel, "unsampled": None, "services": [service], "other_costs": [], **more}
    facts = {"switches": {name: blank_fact() for name in SWITCHES}, "gains": {}, "risks": {}, "refusals": {}}
    facts |= {"asked": {}, "lacks": {}, "exceptions": [], "has_decision": False, "aged": None}
    return {"machine": MACHINE, **facts, "watched": seen, "changes": list(changes)}


def inspect(folder, defined=(), **answers):
    """What is printed, as one line. The files are then in the folder."""
    lines, texts = forecast_files.told(
        json.loads(json.dumps(answers)),
        forecast_files.Setting(Path(folder), AT, 2, ["inventory"]),
        dict.fromkeys(answers, defined),
    )
    forecast_files.write(Path(folder), texts, check_mode=False)
    return " ".join(" ".join(lines).split())
