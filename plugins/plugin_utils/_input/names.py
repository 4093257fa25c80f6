"""Names that are nearly those of our variables."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from ...module_utils._switches.register import SWITCHES
from .declared import ROLES, SHARED, VARIABLES
from .removed import REMOVED

_SET_BY_US = {
    *(f"hotpath_{subject}" for subject in (*SWITCHES, "boot", "host")),
    *(f"{role}_result" for role in (*SWITCHES, "benchmark")),
    # AWX hands the last two on to the next job of a workflow.
    *("hotpath_container", "hotpath_summary", "hotpath_verdicts"),
}
_OF_OTHERS = {name for switch in SWITCHES.values() for name in switch.lookalikes}
_PREFIXES = tuple(f"{prefix}_" for prefix in ("hotpath", *ROLES))
_LEAST_LIKENESS, _SLIP_LIKENESS = 0.75, 0.9
# Without one of these, a run gives up more, or checks less, than its user meant.
_SAFEGUARDS = {
    *(f"{name}_{option}" for name, switch in SWITCHES.items() for option in (*switch.protective, *switch.narrowing)),
    *(f"hotpath_{stem}" for stem in ("decision", "drain_tasks", "undrain_tasks", "health_url", "keep", "skip")),
    *(f"hotpath_{stem}" for stem in ("traffic", "errors_metric", "latency_metric")),
}


def near_misses(names: Iterable[object]) -> dict[str, str]:
    """The names that have one of our prefixes and are nearly one of our variables, each with that one."""
    known = {*VARIABLES, *_SET_BY_US, *REMOVED, *_OF_OTHERS}
    strangers = [
        one for one in names if isinstance(one, str) and one.lower().startswith(_PREFIXES) and one not in known
    ]
    return {name: right for name in sorted(strangers) if (right := _meant(name.lower()))}


def is_misspelt_safeguard(name: str, right: str) -> bool:
    """Only a slip of the finger counts: hotpath_health_port may well be a variable of the user's own."""
    return right in _SAFEGUARDS and difflib.SequenceMatcher(None, name.lower(), right).ratio() >= _SLIP_LIKENESS


def _meant(name: str) -> str | None:
    """The prefix is left out, or it would make all of our names alike."""
    prefix = next(prefix for prefix in _PREFIXES if name.startswith(prefix))
    stems = {known.removeprefix(prefix): known for known in VARIABLES if known.startswith(prefix)}
    # As in seccomp_allow_restart.
    shared = {known.removeprefix("hotpath_"): known for known in SHARED}
    stem = name.removeprefix(prefix)
    nearest = difflib.get_close_matches(stem, stems, 1, _LEAST_LIKENESS)
    return stems[nearest[0]] if nearest else shared.get(stem)
