"""One host's switches, for the textfile collector of Prometheus' node_exporter."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping
from shlex import quote

from . import drift
from .drift import Inspected

NAME = "hotpath.prom"


def text_of(answer: Inspected, now: float) -> str:
    facts = answer["switches"]
    work = {name: {**fact["pending"], "confirmation": fact.get("unconfirmed")} for name, fact in facts.items()}
    return "".join(
        [
            _gauge(
                "switch_state",
                "The state in the undo journal: original where there is none, unknown where it cannot be read.",
                (({"switch": name, "state": fact["switched"] or "original"}, 1) for name, fact in facts.items()),
            ),
            _gauge(
                "switch_asked",
                "The state that the variables or the decision ask for.",
                (({"switch": name, "state": state}, 1) for name, state in answer["asked"].items()),
            ),
            _gauge(
                "switch_skipped",
                "1 if hotpath_skip leaves the switch out.",
                (({"switch": name}, name in answer["exceptions"]) for name in facts),
            ),
            _gauge(
                "switch_drifted",
                "1 if the host lacks the state that was asked for, or that its undo journal holds.",
                (({"switch": name}, bool(drift.reason(answer, name))) for name in facts),
            ),
            _gauge(
                "switch_pending",
                "1 if a change still needs this work.",
                (({"switch": name, "work": kind}, bool(due)) for name in work for kind, due in work[name].items()),
            ),
            _gauge(
                "decision_aged",
                "1 if the kernel series, the CPU or its vulnerabilities differ from what was measured.",
                [({}, bool(answer["aged"]))],
            ),
            _gauge("inspect_timestamp_seconds", "When inspect wrote this.", [({}, int(now))]),
        ]
    )


def _gauge(name: str, meaning: str, samples: Iterable[tuple[Mapping[str, str], int]]) -> str:
    """Every label's value is a word of our own."""
    lines = [f"# HELP hotpath_{name} {meaning}", f"# TYPE hotpath_{name} gauge"]
    for labels, value in samples:
        pairs = ",".join(f'{label}="{word}"' for label, word in labels.items())
        lines.append(f"hotpath_{name}{pairs and f'{{{pairs}}}'} {value:d}")
    return "".join(f"{line}\n" for line in lines)


def writing(folder: str, text: str) -> str:
    """A shell command. The folder may be node_exporter's, so root follows no link that someone has put there."""
    draft, path = (quote(posixpath.join(folder, name)) for name in (f".{NAME}.draft", NAME))
    return (
        f"[ -d {quote(folder)} ] || {{ echo 'The host has no such folder'; exit 1; }}; "
        f"rm -f {draft} && (umask 022; printf %s {quote(text)} | dd of={draft} conv=excl status=none) && "
        f"mv -fT {draft} {path}"
    )
