"""Versions 1 and 2 of results.json, each as the next one. No other code knows of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._switches.register import SWITCHES
from ..._codec import plain
from ..._sources.synthetic.set_up import affecting_figures, set_up_of

Stored = Mapping[str, Any]
_METHOD = [
    "The two sides took turns in a fixed order.",
    "The gain is the geometric mean of the pairs' ratios. Its t interval holds at 95% for all steps together.",
    "This tuning is from release 0.2.0 or earlier, which could keep a step with a much worse p99 latency. "
    "Tune again before you rely on it.",
]
# After so many pairs, version 2 looked whether it could stop.
_EARLY = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def upgraded(stored: Stored, version: int) -> Stored:
    if version < 2:
        stored = {"tuning": stored.get("run", "first"), "run": stored.get("run", ""), "log": _as_second(stored)}
    return {**stored, "log": list(_as_third(stored["log"]))} if version < 3 else stored


def _as_second(stored: Stored) -> list[Stored]:
    """Version 1 held the state of a tuning. This is the log that leads to that state."""
    settings = {"objective": "throughput", "alternate_seconds": 0, **stored["settings"]}
    canaries = {name: _canary(host) for name, host in stored["hosts"].items()}
    planned = {"event": "planned", "settings": settings, "canaries": canaries}
    log: list[Stored] = [{**planned, "at": at} for at in (stored["started"], *stored["resumed"])]
    for name, host in stored["hosts"].items():
        for step in [*host["steps"], *([host["total"]] if host["total"] else [])]:
            log += ({**event, "canary": name, "step": step["name"]} for event in _events_of(step))
        log.append({"event": "moved", "canary": name, "to": [step["name"] for step in host["steps"] if step["kept"]]})
        if host["in_hand"]:
            steps = [step["name"] for step in host["steps"] if set(host["in_hand"]["states"]) & set(step["states"])]
            log.append({"event": "moving", "canary": name, "steps": steps})
    if stored["failure"] and not any(event["event"] == "failed" for event in log):
        log.append({"event": "failed", "canary": None, "step": None, "cause": stored["failure"]})
    return [*log, *([{"event": "finished", "at": stored["finished"]}] if stored["finished"] else [])]


def _canary(host: Stored) -> Stored:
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
    return {**host, "boot_id": host["machine"]["boot_id"], "steps": steps}


def _events_of(step: Stored) -> Iterator[Stored]:
    yield from ({"event": "sampled", **sample, "figures": sample} for sample in step["samples"])
    yield from ({"event": "profiled", "side": side, "profile": one} for side, one in step["profiles"].items())
    if step["verdict"] == "invalid":
        yield {"event": "failed", "cause": step["reason"]}
    elif step["verdict"]:
        confidence = (step["gain_percent"] or {}).get("confidence")
        verdict = {**step, "confidence": confidence, "level": confidence}
        yield {"event": "judged", "canaries": step["canaries"], "verdict": verdict}


def _with_source(canary: Stored) -> Stored:
    load = affecting_figures(canary["load"])
    return {**canary, "load": load, "source": plain(set_up_of(load))}


def _as_third(log: list[Stored]) -> Iterator[Stored]:
    # By canary and step. Version 2 went on to sample the chosen parts, and could drop those samples alone.
    trials: dict[tuple[str, str], list[Stored]] = defaultdict(list)
    chosen: dict[tuple[str, str], list[str]] = {}
    # The pairs at which the next look of this run is due; None for a look at all of them.
    due: dict[tuple[str, str], int | None] = {}
    alternated: set[tuple[str, str]] = set()
    looks: tuple[int, ...] = ()
    for event in log:
        places = [(name, event.get("step", "")) for name in event.get("canaries") or [event.get("canary", "")]]
        match event["event"]:
            case "planned":
                due, looks = {}, _EARLY if event["settings"].get("stops_early") else ()
                canaries = {name: _with_source(canary) for name, canary in event["canaries"].items()}
                event = {**event, "canaries": canaries, "seed": "", "method": _METHOD}
            case "sampled" if event.get("parts") is not None:
                trials[places[0]].append(event)
            case "profiled":
                event = {**event, "at": 0}
            case "alternated" if event["pairs"]:
                alternated.add(places[0])
            case "discarded":
                alternated.discard(places[0])
                if not event.get("keeps_trials"):
                    trials[places[0]].clear()
                yield from (event, *trials[places[0]])
                continue
            case "priced":
                parts = [price["part"] for price in event["prices"] if price["chosen"]]
                for place in places:
                    if chosen.get(place, parts) != parts:
                        yield from ({"event": "discarded", "canary": place[0], "step": place[1]}, *trials[place])
                    chosen[place] = parts
            case "continued":
                due.update(dict.fromkeys(places, next((look for look in looks if look > event["pairs"]), None)))
            case "judged" if looks and places[0] not in alternated:
                event = {**event, "pairs": due.get(places[0], looks[0])}
        yield event
