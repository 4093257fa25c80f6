"""The user's variables, as they are really typed, to checked values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._core.errors import Refusal
from ..module_utils._switches.register import SWITCHES

KEEP_POLICIES = ("paying", "all", "none")
MAX_PAIRS = 200
DEFAULTS = {"pairs": 8, "min_gain_percent": 2, "keep": "paying"}
_OUR_PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"


def state_of(switch: str, value: object) -> str | None:
    if value is None or value == "":
        return None
    if not isinstance(value, str):
        raise Refusal(
            f"{switch}_state is {value}, which is no state; YAML reads a bare off, on, yes or no as a boolean. "
            "Write the state's name, such as disabled or original."
        )
    return value.strip().lower()


def steps_of(typed: object, states: Mapping[str, str | None]) -> list[dict[str, Any]]:
    """Each step with its name, the states to try, and those that undo them."""
    groups = [[str(name).strip().lower() for name in _as_list(step)] for step in _as_list(typed)]
    names = [name for group in groups for name in group]
    if not groups or not all(groups):
        raise Refusal(
            "Name the steps to try, as in hotpath_steps: [cpu_mitigations, [syscall_audit, seccomp], netfilter]."
        )
    for name in names:
        if name not in SWITCHES:
            raise Refusal(f"'{name}' in hotpath_steps is not one of {', '.join(SWITCHES)}.")
        if names.count(name) > 1:
            raise Refusal(f"{name} is in hotpath_steps twice. Name it once.")
        if states[name] in ("original", "enabled"):
            raise Refusal(
                f"{name}_state is {states[name]}, which leaves nothing to measure. "
                f"Leave {name} out of hotpath_steps, or unset the state for tune with '-e {name}_state='."
            )
    return [
        {
            "name": " + ".join(group),
            "states": {name: states[name] or SWITCHES[name].fast_state for name in group},
            "baseline": dict.fromkeys(group, "original"),
        }
        for group in groups
    ]


def tune_settings(given: Mapping[str, object]) -> dict[str, Any]:
    typed = {name: default if given.get(name) in (None, "") else given[name] for name, default in DEFAULTS.items()}
    pairs, least = _number(typed["pairs"]), _number(str(typed["min_gain_percent"]).rstrip("% "))
    keep = str(typed["keep"]).strip().lower()
    if not (2 <= pairs <= MAX_PAIRS and pairs.is_integer()):
        raise Refusal(f"hotpath_pairs must be a whole number from 2 to {MAX_PAIRS}, and is '{typed['pairs']}'.")
    if not 0 <= least < math.inf:
        raise Refusal(
            f"hotpath_min_gain_percent must be a number such as 2 or 2.5, and is '{typed['min_gain_percent']}'."
        )
    if keep not in KEEP_POLICIES:
        raise Refusal(f"hotpath_keep must be one of {', '.join(KEEP_POLICIES)}, and is '{typed['keep']}'.")
    return {"pairs": int(pairs), "min_gain_percent": least, "keep": keep}


def truth(typed: object, variable: str) -> bool:
    """As argument_specs reads it. The filter bool takes a Y, which has passed there, for false."""
    try:
        return bool(boolean(typed or False))
    except TypeError:
        raise Refusal(f"{variable} must be true or false, and is '{typed}'.") from None


def names_of(typed: object) -> list[str]:
    """A list of names, also as Ansible's modules take one: a single name, or several with commas between."""
    names = typed if isinstance(typed, Sequence) and not isinstance(typed, str) else str(typed or "").split(",")
    return [str(name).strip().lower() for name in names]


def tasks_file(typed: object, variable: str, playbook_folder: str) -> str:
    """Where the user's tasks are; empty if none are named."""
    if not typed:
        return ""
    # Our own restore.yml must not pass for the user's.
    beside = [] if Path(playbook_folder).resolve() == _OUR_PLAYBOOKS else [Path(playbook_folder)]
    for folder in (*beside, Path.cwd()):
        if (path := folder / Path(str(typed)).expanduser()).is_file():
            return str(path)
    raise Refusal(
        f"{variable} names {typed}, which is neither beside the playbook nor in the working directory. "
        "Give its full path."
    )


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _as_list(value: object) -> Sequence[object]:
    """`-e name=a,b` and `-e name=[a,[b,c]]` both arrive as text."""
    if isinstance(value, str):
        try:
            value = yaml.safe_load(value if value.lstrip().startswith("[") else f"[{value}]")
        except yaml.YAMLError as error:
            raise Refusal(f"hotpath_steps is not a list: '{value}'. Write it as [a,[b,c]].") from error
    return value if isinstance(value, Sequence) else [] if value is None else [value]
