"""What a security reviewer asks of a switch: the protection, the compliance checks, and the daily work.

Each switch answers in its folder's review.yml, which is data so that no host is sent it. The identifiers come from the
sources that the report names. What a check reports is compared with a real scan where the lab can run it, and
otherwise comes from its source code.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from .._codec import decode
from .._tune.log.model import Step


@dataclass(frozen=True, kw_only=True)
class Remark:
    """It applies to a step where all the conditions hold that it has."""

    text: str
    state: str = ""
    # An option that is set, and one that is not.
    option: str = ""
    unless_option: str = ""
    # Patterns, for the sentences on what the step changes and gives up.
    says: str = ""
    unless_it_says: str = ""

    def applies(self, state: str, options: Mapping[str, Any], sentences: Sequence[str]) -> bool:
        told = " ".join(sentences)
        return bool(
            self.state in ("", state)
            and (not self.option or options.get(self.option))
            and not options.get(self.unless_option)
            and re.search(self.says, told)
            and not (self.unless_it_says and re.search(self.unless_it_says, told))
        )


@dataclass(frozen=True, kw_only=True)
class Control(Remark):
    outcome: Literal["fails", "wrongly passes"]
    # Its name in the source.
    check: str
    cis: str = ""
    stig: str = ""
    nist: str = ""


@dataclass(frozen=True)
class Review:
    protections: list[Remark] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    daily_work: list[Remark] = field(default_factory=list)


FILES = sorted(Path(__file__).parents[2].glob("module_utils/_switches/*/review.yml"))
REVIEWS = {name: decode(Review, one) for file in FILES for name, one in yaml.safe_load(file.read_bytes()).items()}


def review(step: Step) -> Review:
    """Only what applies to it."""
    found = Review()
    for switch, state in step.states.items():
        subject = state, step.options[switch], [*step.changes, *step.gives_up]
        for kind, remarks in vars(REVIEWS[switch]).items():
            getattr(found, kind).extend(one for one in remarks if one.applies(*subject))
    return found


def protections(switch: str, state: str, options: Mapping[str, Any], gives_up: Sequence[str]) -> list[Remark]:
    return [one for one in REVIEWS[switch].protections if one.applies(state, options, gives_up)]


def daily_work(switch: str, state: str, options: Mapping[str, Any], sentences: Sequence[str]) -> list[str]:
    return [one.text for one in REVIEWS[switch].daily_work if one.applies(state, options, sentences)]


def joined(remarks: Sequence[Remark]) -> str:
    first, *others = [one.text for one in remarks] or [""]
    return ", ".join([first, *map(str.lower, others)])
