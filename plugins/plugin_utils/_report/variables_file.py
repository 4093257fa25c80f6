"""The variables that inspect writes for tune. Every risk and permission is left for the user to give."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml

from .._forecast.changes import Change, on_top
from .._input.declared import SHARED
from .outlook import Outlook

_EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
_USUAL_PORTS = (443, 80, 8443, 8080, 8000, 3000, 5000)
_NOTHING_TO_ALLOW = "The steps in this file need no permission."
_SEAL = "# Once you have edited this file, inspect no longer replaces it. It tells by this checksum: "


def text_for(outlook: Outlook, at: str, folder: Path, defined: Collection[str]) -> str:
    """The file will override the inventory, so it sets no load that is `defined` there."""
    lines = [*_comment(f"For hotpath.linux.tune, from the forecast of {at}."), "hotpath_steps:"]
    earlier: list[Change] = []
    for step in outlook.steps:
        lines += _comment(f"Forecast: {on_top(earlier, step)} of the CPU time{' that is left' * bool(earlier)}.", "  ")
        lines += textwrap.indent(_dumped([_step(step)]), "  ").splitlines()
        earlier = [*(one for one in earlier if one.switch not in {new.switch for new in step}), *step]
    for row in outlook.alternatives:
        risks = f", and need hotpath_accept: [{', '.join(row.change.accept)}]" if row.change.accept else ""
        lines += _comment(f"Left out, since it would add too little. Alone it would save {row.saving}{risks}.", "  ")
        lines += textwrap.indent(_dumped([_step([row.change])]), "  # ").splitlines()
    is_usual = folder == Path(SHARED["hotpath_results_dir"].default).resolve()
    place = [] if is_usual else [_dumped({"hotpath_results_dir": str(folder)}).strip()]
    body = "\n".join([*lines, "", *_load(outlook, defined), *place, *_consent(outlook), ""])
    return f"{body}\n{_SEAL}{_digest(body)}\n"


def path_in(folder: Path) -> Path:
    """The first that nobody has edited."""
    paths = (folder / (f"tuning-{number}.yml" if number > 1 else "tuning.yml") for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path) or _is_as_written(path))


def _is_as_written(path: Path) -> bool:
    try:
        body, dummy, digest = path.read_bytes().decode(errors="replace").rpartition(f"\n{_SEAL}")
    except OSError:
        return False
    return digest == f"{_digest(body)}\n"


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode(errors="replace")).hexdigest()[:12]


def _step(changes: Sequence[Change]) -> dict[str, Any]:
    title = " + ".join(one.title for one in changes).replace(", ", " + ")
    step: dict[str, Any] = {"name": re.sub(r"[^\w .+=-]", "", title)[:60].strip()}
    for one in changes:
        step |= {f"{one.switch}_{name}": value for name, value in {"state": one.state, **one.options}.items()}
    return step


def _load(outlook: Outlook, defined: Collection[str]) -> list[str]:
    ports = [port for service in outlook.group.watched.services for port in service.ports]
    port = next((one for one in (*_USUAL_PORTS, *ports) if one in ports), None)
    scheme = "https" if port in (443, 8443) else "http"
    url = f"benchmark_url: {scheme}://{{{{ ansible_host | default(inventory_hostname) }}}}:{port or 'PORT'}/"
    return [
        *_comment(
            "Name another host that sends the load, and give the URL a path that resembles your traffic. To measure "
            "servers that keep serving, see hotpath_traffic in docs/live.md instead."
        ),
        f"{'# ' * ('benchmark_clients' in defined)}benchmark_clients: []",
        url if port and not ("benchmark_url" in defined or "benchmark_command" in defined) else f"# {url}",
    ]


def _consent(outlook: Outlook) -> list[str]:
    changes = [change for step in outlook.steps for change in step]
    lines = []
    if any(one.pending.reboot for one in changes):
        lines += [*_comment("tune reboots the host many times."), "# hotpath_allow_reboot: true"]
    if restarted := sorted({name for one in changes for name in (*one.pending.restart, *one.pending.recreate)}):
        lines += [*_comment(f"tune restarts {', '.join(restarted)} many times."), "# hotpath_allow_restart: true"]
    if any(one.pending.recreate for one in changes):
        kind = "compose" if any(one.project for one in outlook.group.watched.services) else "container"
        lines.append(f"# {_dumped({'hotpath_recreate_tasks': str(_EXAMPLES / f'recreate_{kind}.yml')})}".strip())
    if risks := list(dict.fromkeys(risk for one in changes for risk in one.accept)):
        lines += _comment("The steps need these risks. forecast.html says what each step gives up.")
        lines.append(f"# hotpath_accept: [{', '.join(risks)}]")
    heading = "Only you can allow the following. Remove the # where you agree." if lines else _NOTHING_TO_ALLOW
    return ["", *_comment(heading), *lines]


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 116, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _dumped(value: object) -> str:
    return str(yaml.safe_dump(value, sort_keys=False, width=10_000))
