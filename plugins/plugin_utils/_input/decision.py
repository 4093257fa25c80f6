"""Reads hotpath_decision. People edit that file, and a slip must not send a rejected step out."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import Refusal
from ...module_utils._switches.register import SWITCHES
from . import old_decisions
from .variables import Variables, names_of, truth

VERSION = 2
# A decision adds to these lists. Given with -e, its own would replace the host's.
ADDED_TO = [f"{name}_{option}" for name, switch in SWITCHES.items() for option in switch.protective]
# The file's first key and its last variable hold the same word. A file that was cut short has only the first.
MARK, END_MARK = "end_mark", "hotpath_end_mark"
_CUT = (
    "This decision.yml is cut short: {}. Get the whole file from its tuning's folder in hotpath_results_dir, or "
    "write it again from results.json with the role tuning_report."
)


@dataclass(frozen=True, order=True)
class NetworkDevice:
    driver: str
    # The most that it offers.
    queues: int
    cpus: int

    def __str__(self) -> str:
        return f"{self.driver} with up to {self.queues} queues and {self.cpus} CPUs"


@dataclass(frozen=True)
class Decision:
    finished: bool = True
    measured_on: list[dict[str, Any]] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    # By switch, the canaries' risks. For the reader: every host goes by its own list.
    accepted: dict[str, list[str]] = field(default_factory=dict)
    # By variable.
    adds: dict[str, list[str]] = field(default_factory=dict)
    # By step of the user's own that was kept, its files for apply and undo.
    own_steps: dict[str, dict[str, str]] = field(default_factory=dict)
    # Those whose settings were measured and kept.
    devices: list[NetworkDevice] = field(default_factory=list)


def decision_in(variables: Variables) -> Decision | None:
    typed = variables.value("hotpath_decision")
    if typed is None:
        if variables.typed.get("hotpath_decision", "") is None:
            raise Refusal(_CUT.format("hotpath_decision is empty"))
        return None
    if not isinstance(typed, Mapping):
        raise Refusal("hotpath_decision must be the mapping that tune wrote. Pass its file with -e @decision.yml.")
    # One that was written by hand may have only some of the keys.
    given = {"version": VERSION, **typed}
    version_of(given, "decision.yml", VERSION)
    # A key of the user's own may stand beside ours.
    keys = [MARK, "version", *vars(Decision())]
    _known([key for key in given if difflib.get_close_matches(key.lower(), keys, 1, 0.7)], "hotpath_decision", keys)
    _require_whole(typed, variables)
    return Decision(
        truth(given.get("finished", True), "finished in decision.yml"),
        _machines(given.get("measured_on") or []),
        _known(names_of(given.get("rejected")), "rejected", list(SWITCHES)),
        _lists(given, "accepted", list(SWITCHES), "the risks by role, as in {ROLE: [RISK]}"),
        _lists(given, "adds", ADDED_TO, f"lists by variable, as in {{{ADDED_TO[0]}: [NAME]}}"),
        _own_steps(given.get("own_steps") or {}),
        _devices(given.get("devices") or []),
    )


def _require_whole(typed: Mapping[str, Any], variables: Variables) -> None:
    if MARK in typed:
        if not typed[MARK] or typed[MARK] != variables.value(END_MARK):
            raise Refusal(_CUT.format(f"its last line, {END_MARK}, is missing or differs from its {MARK}"))
    elif key := old_decisions.cut_before(typed):
        raise Refusal(_CUT.format(f"hotpath_decision ends before its key {key}"))


def version_of(stored: object, name: str, newest: int) -> int:
    version = stored.get("version") if isinstance(stored, Mapping) else None
    if str(version) not in map(str, range(1, newest + 1)):
        raise Refusal(
            f"This {name} has format version {version}, and this release reads up to {newest}. "
            "Upgrade hotpath.linux. Or restore the canaries with the release that wrote it, and tune again with "
            "another hotpath_results_dir."
        )
    return int(str(version))


def _machines(typed: Any) -> list[dict[str, Any]]:
    if not isinstance(typed, list) or not all(
        isinstance(one, dict) and isinstance(one.get("kernel"), str) for one in typed
    ):
        raise Refusal(
            "measured_on in decision.yml must be a list, each item with a cpu_model and a kernel. "
            'Quote a kernel such as "6.10", which YAML reads as the number 6.1.'
        )
    return [
        {"cpu_model": str(one.get("cpu_model")), "kernel": one["kernel"]}
        | ({"vulnerabilities": names_of(one["vulnerabilities"])} if "vulnerabilities" in one else {})
        for one in typed
    ]


def _devices(typed: Any) -> list[NetworkDevice]:
    try:
        return [NetworkDevice(str(one["driver"]).strip(), int(one["queues"]), int(one["cpus"])) for one in typed]
    except (LookupError, TypeError, ValueError):
        raise Refusal("devices in decision.yml must be a list, as in [{driver: ena, queues: 4, cpus: 4}].") from None


def _own_steps(typed: Any) -> dict[str, dict[str, str]]:
    try:
        return {str(name): {key: str(files[key]) for key in ("apply", "undo")} for name, files in typed.items()}
    except (AttributeError, LookupError, TypeError):
        raise Refusal(
            "own_steps in decision.yml must give each step's files, as in {NAME: {apply: A, undo: B}}."
        ) from None


def _lists(given: Mapping[str, Any], key: str, known: list[str], form: str) -> dict[str, list[str]]:
    typed = given.get(key) or {}
    if not isinstance(typed, Mapping):
        raise Refusal(f"{key} in decision.yml must name {form}.")
    lists = {name.strip().lower(): names_of(items) for name, items in typed.items()}
    _known(list(lists), key, known)
    return lists


def _known(names: list[str], key: str, known: list[str]) -> list[str]:
    if unknown := [name for name in names if name not in known]:
        raise Refusal(f"'{unknown[0]}' under {key} in decision.yml is not one of {', '.join(known)}.")
    return names
