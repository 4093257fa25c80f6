"""The names of our public variables, and those that nearly are."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from ...module_utils._measure.load.options import OPTIONS
from ...module_utils._switches.register import SWITCHES
from .removed import REMOVED

# The variables that belong to no one role, with their defaults.
SHARED: dict[str, object] = {
    "hotpath_accept": [],
    "hotpath_allow_install": False,
    "hotpath_allow_reboot": False,
    "hotpath_allow_restart": False,
    "hotpath_alternate_seconds": 60,
    "hotpath_compare_answers": True,
    "hotpath_decision": None,
    "hotpath_drain_tasks": None,
    "hotpath_end_mark": None,
    "hotpath_fail_on_drift": False,
    "hotpath_fleet_size": 100,
    "hotpath_health_retries": 15,
    "hotpath_health_url": None,
    "hotpath_health_validate_certs": True,
    "hotpath_hosts": None,
    "hotpath_inspect_file": None,
    "hotpath_keep": "paying",
    "hotpath_min_gain_percent": 2,
    "hotpath_objective": "throughput",
    "hotpath_pairs": 10,
    "hotpath_price_each": [],
    "hotpath_profile": True,
    "hotpath_reboot_timeout": 900,
    "hotpath_reconnect_timeout": 60,
    "hotpath_recreate_tasks": None,
    "hotpath_results_dir": "hotpath-results",
    "hotpath_resume": True,
    "hotpath_serial": None,
    "hotpath_services": [],
    "hotpath_steps": None,
    "hotpath_tasks_seconds": 0,
    "hotpath_undrain_tasks": None,
}
LOAD_OPTIONS = [option for option in OPTIONS if option not in ("install", "slices", "start_at")]
DEFAULTS: dict[str, object] = {
    **SHARED,
    **{
        f"{name}_{option}": None
        for name, switch in SWITCHES.items()
        for option in ("state", "accept", *switch.options, *switch.procedure)
    },
    **{f"benchmark_{option}": None for option in LOAD_OPTIONS},
    "benchmark_clients": [],
    "benchmark_profile": False,
    "benchmark_start_delay": 4,
    **dict.fromkeys(("tuning_report_dir", "tuning_report_results", "tuning_report_summary")),
}
_SET_BY_US = {
    *(f"hotpath_{subject}" for subject in (*SWITCHES, "boot", "host")),
    *(f"{role}_result" for role in (*SWITCHES, "benchmark")),
    "hotpath_container",
}
# Docker's own word, which inventories use.
_OF_OTHERS = {"seccomp_profile"}
_PREFIXES = tuple(f"{prefix}_" for prefix in ("hotpath", "benchmark", "tuning_report", *SWITCHES))
_LEAST_LIKENESS, _SLIP_LIKENESS = 0.75, 0.9
# Without one of these, a run gives up more, or checks less, than its user meant.
SAFEGUARDS = {
    *(f"{name}_{option}" for name, switch in SWITCHES.items() for option in (*switch.protective, *switch.narrowing)),
    *(f"hotpath_{stem}" for stem in ("decision", "drain_tasks", "undrain_tasks", "health_url", "keep")),
}


def near_misses(names: Iterable[object]) -> dict[str, str]:
    """The names that have one of our prefixes and are nearly one of our variables, each with that one."""
    known = {*DEFAULTS, *_SET_BY_US, *REMOVED, *_OF_OTHERS}
    strangers = [
        one for one in names if isinstance(one, str) and one.lower().startswith(_PREFIXES) and one not in known
    ]
    return {name: right for name in sorted(strangers) if (right := _meant(name.lower()))}


def misspelt_safeguards(names: Iterable[object]) -> dict[str, str]:
    """Only a slip of the finger counts: hotpath_health_port may well be a variable of the user's own."""
    return {
        name: right
        for name, right in near_misses(names).items()
        if right in SAFEGUARDS and difflib.SequenceMatcher(None, name.lower(), right).ratio() >= _SLIP_LIKENESS
    }


def slips(names: Iterable[object]) -> list[str]:
    return [
        f"{name} is not a variable of hotpath.linux, and has no effect. Did you mean {right}?"
        for name, right in near_misses(names).items()
    ]


def _meant(name: str) -> str | None:
    """The prefix is left out, or it would make all of our names alike."""
    prefix = next(prefix for prefix in _PREFIXES if name.startswith(prefix))
    stems = {known.removeprefix(prefix): known for known in DEFAULTS if known.startswith(prefix)}
    # As in seccomp_allow_restart.
    shared = {known.removeprefix("hotpath_"): known for known in SHARED}
    stem = name.removeprefix(prefix)
    nearest = difflib.get_close_matches(stem, stems, 1, _LEAST_LIKENESS)
    return stems[nearest[0]] if nearest else shared.get(stem)
