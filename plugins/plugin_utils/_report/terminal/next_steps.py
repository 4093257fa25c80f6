"""What inspect tells the user to run next. Each command only looks, so it is safe to follow."""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ....module_utils._core.errors import listed
from ....module_utils._switches.register import SWITCHES


def after_inspect(answers: Mapping[str, Mapping[str, Any]]) -> list[str]:
    read = {host: answer for host, answer in answers.items() if "switches" in answer}
    lines = []
    if unsettled := [host for host, answer in read.items() if any(map(_is_unsettled, answer["switches"].values()))]:
        lines += [
            f"Next: {listed(unsettled, most=3)} drifted, or a change there is pending. Preview the repair, with the "
            "variables or the decision.yml that you applied:",
            f"  ansible-playbook hotpath.linux.apply -e {_hosts(unsettled[0])} --check --diff",
        ]
    alike = defaultdict(list)
    for host, answer in read.items():
        if answer["gains"] and host not in unsettled:
            alike[json.dumps(answer["gains"])].append(host)
    if alike:
        canary = max(alike.values(), key=len)[0]
        lines += [
            f"Next: measure the gain on one host, such as {canary}. Add this to your variables, in tuning.yml:",
            *(f"  {line}" for line in _variables(read[canary]["gains"])),
            "Then preview the tuning. It names each permission that it still needs:",
            f"  ansible-playbook hotpath.linux.tune -e @tuning.yml -e {_hosts(canary)} --check",
        ]
    return lines or [_nothing(read)]


def _is_unsettled(fact: Mapping[str, Any]) -> bool:
    return bool(fact["drifted"] or fact.get("unconfirmed") or any(fact["pending"].values()))


def _hosts(host: str) -> str:
    return shlex.quote(f"hotpath_hosts={host}")


def _variables(gains: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Without the risks, which only the user can accept."""
    lines = [f"hotpath_steps: [{', '.join(gains)}]"]
    for name, gain in gains.items():
        lines += [f"{name}_state: {gain['state']}"] if gain["state"] != SWITCHES[name].fast_state else []
        lines += [f"{name}_{option}: [{', '.join(values)}]" for option, values in gain["options"].items()]
    return [*lines, "benchmark_url: http://ADDRESS:PORT/", "benchmark_clients: [ANOTHER_HOST]"]


def _nothing(read: Mapping[str, Mapping[str, Any]]) -> str:
    if not read:
        return "Next: make the hosts reachable, and run this again."
    return (
        "Next: nothing here suggests a gain. If you have not named your service, run this again with "
        "-e hotpath_services=NAME. A state that shows as unknown needs root, or cannot be read in a container."
    )
