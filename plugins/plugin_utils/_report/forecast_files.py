"""What a watch leaves in the results folder, and what inspect then prints."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .._files import ensure
from .._forecast import fleet, stored
from . import variables_file
from .drift import Inspected
from .outlook import Outlook
from .page.forecast import page_text
from .terminal import forecast, inspection

_PAGE = "forecast.html"


class Setting(NamedTuple):
    folder: Path
    at: str
    least_percent: float
    inventories: Sequence[str]


def told(
    answers: Mapping[str, Inspected], setting: Setting, variables_by_host: Mapping[str, Collection[str]]
) -> tuple[list[str], dict[str, str]]:
    """The lines to print, and by name the text of each file."""
    folder, at, least_percent, inventories = setting
    outlooks = [Outlook(group, least_percent) for group in fleet.groups(fleet.forecasts_in(answers))]
    promising = sorted(
        (one for one in outlooks if one.steps),
        key=lambda one: -one.group.busy_cpus * (one.total.likely if one.total else 0),
    )
    variables, ending = {}, _without_steps(outlooks)
    if promising:
        path = variables_file.path_in(folder)
        variables[path.name] = variables_file.text_for(
            promising[0], at, folder, variables_by_host[promising[0].group.hosts[0]]
        )
        ending = forecast.next_steps(promising[0], promising[1:], path, inventories)
    unwatched = {host: answer for host, answer in answers.items() if "watched" not in answer}
    texts = {
        stored.FILE: inspection.fleet_json(answers, at),
        _PAGE: page_text(outlooks, at, variables, inspection.failures(unwatched)),
    }
    lines = [*forecast.blocks(outlooks), *inspection.beside_a_forecast(answers, inventories)]
    return [*lines, forecast.page_line(folder / _PAGE), *ending], {**texts, **variables}


def _without_steps(outlooks: Sequence[Outlook]) -> list[str]:
    if any(not one.group.watched.as_root for one in outlooks):
        return ["Next: let Ansible become root, as with --ask-become-pass, and run this again."]
    if all(one.group.watched.is_idle for one in outlooks):
        return ["Next: run this again while the hosts have their usual traffic."]
    if any(row.change.refusal and row.is_worthwhile and row.saving.is_estimate for one in outlooks for row in one.rows):
        return ["Next: mend what the refusal names, and run this again."]
    if any(one.unread for one in outlooks):
        return ["Next: mend what keeps a switch from being read, and run this again."]
    return ["Next: there is nothing to tune."]


def write(folder: Path, texts: Mapping[str, str], check_mode: bool) -> bool:
    """Returns whether any was otherwise."""
    if not check_mode:
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier forecast's, which nobody has edited.
        if (outdated := variables_file.path_in(folder)).name not in texts:
            outdated.unlink(missing_ok=True)
    changed = [ensure(folder / name, text, check_mode) for name, text in texts.items()]
    return any(changed)
