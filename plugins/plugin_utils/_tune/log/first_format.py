"""Version 1 of results.json, which held the state of a tuning, as the log that leads to that state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._switches.register import SWITCHES
from ..._codec import decode
from .model import Canary, Event, Failed, Finished, Judged, Moved, Moving, Planned, Profiled, Sampled, Settings
from .standing import INVALID

Stored = Mapping[str, Any]


def log_of(stored: Stored) -> list[Event]:
    settings = decode(Settings, stored["settings"])
    canaries = {name: _canary(host) for name, host in stored["hosts"].items()}
    log: list[Event] = [Planned(at, settings, canaries) for at in (stored["started"], *stored["resumed"])]
    for name, host in stored["hosts"].items():
        for step in [*host["steps"], *([host["total"]] if host["total"] else [])]:
            log += _events_of_step(name, step)
        log.append(Moved(name, tuple(step["name"] for step in host["steps"] if step["kept"])))
        if host["in_hand"]:
            switches = set(host["in_hand"]["states"])
            log.append(Moving(name, tuple(step["name"] for step in host["steps"] if switches & set(step["states"]))))
    if stored["failure"] and not any(isinstance(event, Failed) for event in log):
        log.append(Failed(None, None, stored["failure"]))
    return [*log, *([Finished(stored["finished"])] if stored["finished"] else [])]


def _canary(host: Stored) -> Canary:
    steps = [
        {
            **step,
            # It left out options that were empty.
            "options": {
                switch: {**SWITCHES[switch].all_options(given), "accept": given.get("accept", [])}
                for switch, given in step["options"].items()
            },
            "repeat": {**step["repeat"], "recreate": step["security_opts"]},
        }
        for step in host["steps"]
    ]
    return decode(Canary, {**host, "boot_id": host["machine"]["boot_id"], "steps": steps})


def _events_of_step(canary: str, step: Stored) -> Iterator[Event]:
    place = {"canary": canary, "step": step["name"]}
    for sample in step["samples"]:
        yield decode(Sampled, {**place, **sample, "figures": sample})
    for side, profile in step["profiles"].items():
        yield decode(Profiled, {**place, "side": side, "profile": profile})
    if step["verdict"] == INVALID:
        yield Failed(canary, step["name"], step["reason"])
    elif step["verdict"]:
        confidence = (step["gain_percent"] or {}).get("confidence")
        verdict = {**step, "confidence": confidence, "level": confidence}
        yield decode(Judged, {**place, "canaries": step["canaries"], "verdict": verdict})
