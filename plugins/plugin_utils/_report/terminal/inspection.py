"""What inspect prints and saves: one table for each group of like hosts, and what to run next."""

from __future__ import annotations

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ....module_utils._core.errors import listed
from ....module_utils._switches.register import SWITCHES
from ..._ansible.remote import cause_of
from ..._change.hardware import hardware_class
from ..._forecast import fleet, stored
from ..drift import Inspected, standing
from .layout import aligned, command, exceptions, notes, wrapped

VERSION = 1
_COLUMNS = ("hosts", "hardware", *SWITCHES, "could gain from", "pending", "would be refused")
# Hosts that differ only in how many rules they have are alike.
_RULE_COUNT = re.compile(r"(\d+)(?= rule)")

# With the longest names of a switch and of a risk, a row then fills the width.
_STATE_WIDTH = 41
_NO_GAIN = (
    "Next: nothing here suggests a gain. If you have not named your service, run this again with "
    "-e hotpath_services=NAME. A state that shows as unknown needs root, or cannot be read in a container."
)

_COMPARED = ("asked", "lacks", "exceptions", "aged")


def answers_of(hosts: Sequence[str], variables: Mapping[str, Mapping[str, Any]]) -> dict[str, Inspected]:
    results = {host: variables[host].get("__inspect_answer") or {"msg": "An earlier play failed"} for host in hosts}
    return {host: json.loads(result["found"]) if "found" in result else result for host, result in results.items()}


def fleet_table(answers: Mapping[str, Inspected], inventories: Sequence[str] = ()) -> list[str]:
    groups = _groups(answers)
    blocks = [line for group in groups for line in (*_block(group, answers[group["hosts"][0]]), "")]
    return [*blocks, *wrapped([*_exceptions(answers), *notes(_notes(answers)), *_next_steps(answers, inventories)])]


def beside_a_forecast(answers: Mapping[str, Inspected], inventories: Sequence[str]) -> list[str]:
    """What is wrong with a host. The forecast takes the place of the table and of the advice."""
    wrong = notes([*_faults(answers), *_failures(answers)])
    return wrapped([*_exceptions(answers), *wrong, *_repair(answers, inventories)])


def scope(answers: Mapping[str, Inspected]) -> list[str]:
    """A check for drift that was given nothing to look for must not pass in silence."""
    unasked = [
        host
        for host, answer in answers.items()
        if answer.get("fails_on_drift") and "switches" in answer
        if not (answer["asked"] or answer["exceptions"] or answer["has_decision"])
    ]
    return wrapped(
        notes((host, "No state or decision is given, so only the undo journals were checked.") for host in unasked)
    )


def failures(answers: Mapping[str, Inspected]) -> list[str]:
    return notes(_failures(answers))


def fleet_json(answers: Mapping[str, Inspected], watched_at: str | None = None) -> str:
    forecasts = fleet.forecasts_in(answers)
    hosts = {
        host: {
            "error": None if "switches" in answer else cause_of(answer),
            **{key: answer.get(key) for key in ("machine", "lease", "switches", "gains", "exposes", "refusals")},
            **{key: answer.get(key) for key in (*_COMPARED, "watched")},
            "forecast": stored.entries(forecasts[host]) if host in forecasts else None,
        }
        for host, answer in answers.items()
    }
    return json.dumps({"version": VERSION, "at": watched_at, "groups": _groups(answers), "hosts": hosts}) + "\n"


def _block(group: Mapping[str, Any], answer: Inspected) -> list[str]:
    title = wrapped([f"{listed(group['hosts'], most=3)}: {group['hardware']}"])
    if "switches" not in answer:
        return title
    rows = [("  switch", "now", "could gain from", "would be refused")]
    for name in SWITCHES:
        gain = answer["gains"].get(name, {}).get("state", "-")
        refusal = answer["risks"].get(name, "-") or "yes"
        rows += zip_longest([f"  {name}"], _folded(group[name]), [gain], [refusal], fillvalue="")
    return [*title, *aligned(rows), *wrapped([f"  pending: {group['pending']}"] if group["pending"] != "-" else [])]


def _folded(state: str) -> list[str]:
    """The marks in brackets stay on one line."""
    whole = re.sub(r"\[.*\]$", lambda marks: marks[0].replace(" ", "\0"), state)
    return [line.replace("\0", " ") for line in textwrap.wrap(whole, _STATE_WIDTH, break_on_hyphens=False)]


def _groups(answers: Mapping[str, Inspected]) -> list[dict[str, Any]]:
    """The largest first."""
    alike: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for host, answer in answers.items():
        cells = _cells(answer)
        alike[tuple(_RULE_COUNT.sub("0", cell) for cell in cells)][host] = cells
    return [
        dict(zip(_COLUMNS, [list(rows), *map(_merged, zip(*rows.values(), strict=True))], strict=True))
        for rows in sorted(alike.values(), key=len, reverse=True)
    ]


def _merged(cells: Sequence[str]) -> str:
    """Cells that differ only in their rule counts, as one with the range of each."""
    columns = zip(*(_RULE_COUNT.split(cell) for cell in set(cells)), strict=True)
    return "".join(
        f"{min(parts, key=int)}-{max(parts, key=int)}" if len(set(parts)) > 1 else parts[0] for parts in columns
    )


def _cells(answer: Inspected) -> list[str]:
    if "switches" not in answer:
        return ["unreachable" if answer.get("lost") else "failed", *["unknown"] * (len(_COLUMNS) - 2)]
    facts = {name: answer["switches"][name] for name in SWITCHES}
    refused = [f"{name} ({risk})" if risk else name for name, risk in answer["risks"].items()]
    gains = [f"{name}={gain['state']}" for name, gain in answer["gains"].items()]
    lists = [gains, _pending(list(facts.values())), refused]
    hardware = hardware_class(answer["machine"]["cpu_model"], answer["machine"]["kernel"])
    return [hardware, *(_state(answer, name) for name in SWITCHES), *(", ".join(one) or "-" for one in lists)]


def _state(answer: Inspected, name: str) -> str:
    fact = answer["switches"][name]
    marks = [fact["switched"]] if fact["switched"] not in (None, "unknown") else []
    marks += ["drifted"] if fact["drifted"] else []
    if name in answer["lacks"] and not fact["drifted"]:
        state = answer["asked"][name]
        marks += ["not in force" if state == fact["switched"] else f"lacks {state}"]
    marks += ["skipped"] if name in answer["exceptions"] else []
    return str(fact["summary"]) + (f" [{', '.join(marks)}]" if marks else "")


def _pending(facts: Sequence[Mapping[str, Any]]) -> list[str]:
    reboot = ["reboot"] if any(fact["pending"]["reboot"] for fact in facts) else []
    named = {f"{kind} {one}" for fact in facts for kind in ("restart", "recreate") for one in fact["pending"][kind]}
    revert = ["unconfirmed change"] if any(fact.get("unconfirmed") for fact in facts) else []
    return [*reboot, *sorted(named), *revert]


def _needs(name: str, gain: Mapping[str, Any]) -> str:
    first, *others = gain.get("candidates") or [gain["options"]]
    settings = " or ".join(
        " ".join(f"{name}_{option}={','.join(values)}" for option, values in variables.items())
        for variables in ({"state": [gain["state"]], **first}, *others)
    )
    return settings + (f", and {', '.join(gain['accept'])} in hotpath_accept" if gain["accept"] else "")


def _exceptions(answers: Mapping[str, Inspected]) -> list[str]:
    return exceptions({host: answer.get("exceptions", []) for host, answer in answers.items()})


def _notes(answers: Mapping[str, Inspected]) -> Iterator[tuple[str, str]]:
    # First, because there is room for only so many.
    yield from _faults(answers)
    for host, answer in answers.items():
        for name in answer.get("switches", {}):
            if name in answer["refusals"]:
                yield host, f"{name} would be refused. {answer['refusals'][name]}"
            if (gain := answer["gains"].get(name)) and (gain["accept"] or gain["options"]):
                yield host, f"{name} could gain with {_needs(name, gain)}."
            for loss in answer.get("exposes", {}).get(name, []):
                yield host, f"With {name}_state={answer['gains'][name]['state']}: {loss}"
            yield from (
                (host, f"{name}: {problem}")
                for problem in answer["switches"][name]["problems"]
                if not _is_unsettled(answer["switches"][name])
            )
    # Last, because each of these names its host, and so they may be many.
    yield from _failures(answers)


def _faults(answers: Mapping[str, Inspected]) -> Iterator[tuple[str, str]]:
    """Apart from what could not be read."""
    for host, answer in answers.items():
        if answer.get("lease"):
            yield host, answer["lease"]
        for name, fact in answer.get("switches", {}).items():
            yield from ((host, f"{name}: {problem}") for problem in fact["problems"] if _is_unsettled(fact))
            yield from ((host, note) for note in fact.get("notes", []))
            if name in answer["lacks"]:
                yield host, answer["lacks"][name]
        yield from ((host, note) for note in answer.get("still_switched", []))
        if answer.get("drained"):
            yield host, "An earlier run has left it drained. apply or restore undrains it, if it is healthy."
        if answer.get("aged"):
            yield host, f"{answer['aged']} To see what the changes gain there, restore one such host and tune it."


def _failures(answers: Mapping[str, Inspected]) -> list[tuple[str, str]]:
    return [(host, cause_of(answer)) for host, answer in answers.items() if "switches" not in answer]


def _unsettled(answers: Mapping[str, Inspected]) -> list[str]:
    return [host for host, answer in answers.items() if any(map(_is_unsettled, answer.get("switches", {}).values()))]


def _repair(answers: Mapping[str, Inspected], inventories: Sequence[str]) -> list[str]:
    if not (unsettled := _unsettled(answers)):
        if not (lacking := [host for host, answer in answers.items() if answer.get("lacks")]):
            return []
        return [
            f"Next: to give {listed(lacking, most=3)} what is asked for, preview the roll-out with the same variables:",
            command(inventories, "apply", "-e", f"hotpath_hosts={lacking[0]}", "--check", "--diff"),
        ]
    return [
        f"Next: {listed(unsettled, most=3)} drifted, or a change there is pending. Preview the repair, with the "
        "variables or the decision.yml that you applied:",
        command(inventories, "apply", "-e", f"hotpath_hosts={unsettled[0]}", "--check", "--diff"),
    ]


def _next_steps(answers: Mapping[str, Inspected], inventories: Sequence[str]) -> list[str]:
    """Each command only looks, so it is safe to follow."""
    read = {host: answer for host, answer in answers.items() if "switches" in answer}
    lines, unsettled = _repair(answers, inventories), set(_unsettled(answers))
    alike = defaultdict(list)
    for host, answer in read.items():
        if answer["gains"] and host not in unsettled and not answer["has_decision"]:
            alike[json.dumps(answer["gains"])].append(host)
    if alike:
        canary, *peers = max(alike.values(), key=len)
        lines.append("To forecast each gain from the present traffic, add -e hotpath_watch_seconds=30 to this command.")
        if peers:
            lines.append(
                "Hosts behind a balancer can also be measured in service: see hotpath_traffic in docs/live.md."
            )
        lines += [
            f"Next: measure the gain on one host, such as {canary}. Add this to your variables, in tuning.yml:",
            *(f"  {line}" for line in _variables(read[canary]["gains"])),
            "Then preview the tuning. It names each permission that it still needs:",
            command(inventories, "tune", "-e", "@tuning.yml", "-e", f"hotpath_hosts={canary}", "--check"),
        ]
    if lines or (read and not any(map(_is_decided, read.values()))):
        return lines or [_NO_GAIN]
    if unknown := [host for host, answer in answers.items() if standing(answer)[0] != "in order"]:
        return [f"Next: mend what keeps {listed(unknown, most=3)} from being checked, and run this again."]
    has_notes = any(answer.get(key) for answer in read.values() for key in ("still_switched", "drained", "aged"))
    return [f"Next: {'read the notes above' if has_notes else 'nothing is needed'}. No host has drifted."]


def _is_decided(answer: Inspected) -> bool:
    is_switched = any(fact["switched"] not in (None, "unknown") for fact in answer["switches"].values())
    return bool(is_switched or answer["has_decision"])


def _is_unsettled(fact: Mapping[str, Any]) -> bool:
    return bool(fact["drifted"] or fact.get("unconfirmed") or any(fact["pending"].values()))


def _steps(name: str, gain: Mapping[str, Any]) -> list[str]:
    steps = []
    for options in gain.get("candidates", []):
        title = " ".join(word for values in options.values() for word in values)
        given = (f"{name}_{option}: [{', '.join(values)}]" for option, values in options.items())
        steps.append(f"{{name: {title}, {', '.join(given)}}}")
    return steps or [name]


def _variables(gains: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Without the risks, which only the user can accept."""
    steps = [step for name, gain in gains.items() for step in _steps(name, gain)]
    has_candidates = len(steps) > len(gains)
    lines = (
        ["hotpath_steps:", *(f"  - {one}" for one in steps)]
        if has_candidates
        else [f"hotpath_steps: [{', '.join(steps)}]"]
    )
    for name, gain in ((name, gain) for name, gain in gains.items() if "candidates" not in gain):
        lines += [f"{name}_state: {gain['state']}"] if gain["state"] != SWITCHES[name].fast_state else []
        lines += [f"{name}_{option}: [{', '.join(values)}]" for option, values in gain["options"].items()]
    return [*lines, "benchmark_url: http://ADDRESS:PORT/", "benchmark_clients: [ANOTHER_HOST]"]
