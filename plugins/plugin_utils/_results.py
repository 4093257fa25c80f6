"""The stored formats: results.json, and decision.yml, which follows from it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from ..module_utils._core.errors import Refusal
from ._likeness import value_of
from ._settings import names_of, truth

RESULTS_VERSION = 1
DECISION_VERSION = 1


def readable(stored: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    newest = {"results.json": RESULTS_VERSION, "decision.yml": DECISION_VERSION}[name]
    version = stored.get("version") if isinstance(stored, Mapping) else None
    if str(version) not in map(str, range(1, newest + 1)):
        raise Refusal(
            f"This {name} has format version {version}, and this release reads up to {newest}. "
            "Upgrade hotpath.linux. Or restore the canaries with the release that wrote it, and tune again with "
            "another hotpath_results_dir."
        )
    return stored


def decision(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The variables for apply: each state that every canary kept, with the options it was measured with."""
    records = list(stored["hosts"].values())
    first, *others = [_kept(record) for record in records]
    machines = {(record["machine"]["cpu_model"], record["machine"]["kernel"]) for record in records}
    kept = {
        switch: _common(choice, [other[switch] for other in others])
        for switch, choice in first.items()
        if all(switch in other for other in others)
    }
    # Not as <role>_accept: given with -e, that would beat the hotpath_accept of a host with further risks.
    accepted = {switch: choice.pop("accept") for switch, choice in kept.items() if "accept" in choice}
    tried = {switch for record in records for step in record["steps"] for switch in step["states"]}
    return {
        "hotpath_decision": {
            "version": DECISION_VERSION,
            "finished": bool(stored["finished"]),
            "measured_on": [{"cpu_model": model, "kernel": kernel} for model, kernel in sorted(machines)],
            "rejected": sorted(tried - set(kept)),
            "accepted": accepted,
        },
        **{f"{switch}_{option}": value for switch, choice in kept.items() for option, value in choice.items()},
    }


def decision_text(stored: Mapping[str, Any]) -> str:
    """Ansible would run a template in a variables file, so a host's text that looks like one is marked as text."""

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless=False)  # People commit the file, and ansible-lint wants this.

        def represent_str(self, data: str) -> yaml.ScalarNode:
            return (
                self.represent_scalar("!unsafe", data) if re.search(r"\{[{%#]", data) else super().represent_str(data)
            )

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump(plain(decision(stored)), Dumper=Dumper, sort_keys=False)


def left_in_hand(stored: Mapping[str, Any]) -> str:
    """A sentence on what is neither kept nor known to be undone; empty if there is nothing."""
    unsure = [
        f"{', '.join(record['in_hand']['states'])} on {name}"
        for name, record in stored["hosts"].items()
        if record["in_hand"]
    ]
    return f"This may still be switched: {'; '.join(unsure)}." if unsure else ""


def plain(data: object) -> Any:
    """A copy without Ansible's own kinds of string, list and mapping."""
    return json.loads(json.dumps(data))


def to_apply(states: Mapping[str, str | None], decided: Mapping[str, Any] | None) -> dict[str, str]:
    """The inventory may still hold the target of a step that tune rejected. That one must not go out."""
    if decided is None and not any(states[switch] for switch in states):
        raise Refusal("No state is set. Pass -e @decision.yml, or set a variable such as netfilter_state.")
    rejected = [] if decided is None else _rejected(readable(decided, "decision.yml"), list(states))
    if decided is not None and not truth(decided.get("finished", True), "finished in decision.yml"):
        raise Refusal("This decision.yml is of a tuning that has not finished. Run tune again to resume it.")
    return {switch: state for switch, state in states.items() if state and switch not in rejected}


def _rejected(decided: Mapping[str, Any], switches: list[str]) -> list[str]:
    """People edit the file. A slip in it must not send a rejected step out, or match other hardware."""
    machines = plain(decided.get("measured_on") or [])
    kernels = (
        [isinstance(one, dict) and one.get("kernel") for one in machines] if isinstance(machines, list) else [None]
    )
    if not all(isinstance(kernel, str) for kernel in kernels):
        raise Refusal(
            "measured_on in decision.yml must be a list, each item with a cpu_model and a kernel. "
            'Quote a kernel such as "6.10", which YAML reads as the number 6.1.'
        )
    rejected = [name for name in names_of(decided.get("rejected")) if name]
    if unknown := [name for name in rejected if name not in switches]:
        raise Refusal(f"'{unknown[0]}' under rejected in decision.yml is not one of {', '.join(switches)}.")
    return rejected


def _kept(record: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        switch: {"state": state, **step["options"][switch]}
        for step in record["steps"]
        if step["kept"]
        for switch, state in step["states"].items()
        if not (record["in_hand"] and switch in record["in_hand"]["states"])
    }


def _common(choice: Mapping[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    """The plan lets canaries differ only in their own names and risks. Those are left to the inventory."""
    return {
        option: value
        for option, value in choice.items()
        if all(value_of(other.get(option)) == value_of(value) for other in others)
    }
