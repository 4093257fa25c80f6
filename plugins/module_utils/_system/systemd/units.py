"""Names and properties of systemd units."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Sequence

from ..._core.errors import HostError, Refusal
from ..._core.host import Host
from ..._core.machine import fields
from ..._core.plan import Run

UNIT_DIRECTORY = "/etc/systemd/system"
RELOAD = Run("make systemd read its unit files again", ("systemctl", "daemon-reload"))

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9:_.\\-]*(@[A-Za-z0-9:_.\\@-]+)?")
_OTHER_TYPES = (".socket", ".target", ".timer", ".mount", ".path", ".slice", ".scope", ".device", ".swap")
_COMMON = ("Id", "LoadState", "ActiveState", "UnitFileState", "NeedDaemonReload")


@dataclass(frozen=True)
class Unit:
    properties: dict[str, str]

    @property
    def name(self) -> str:
        """The unit's own name, whichever alias it was asked for by."""
        return self.properties["Id"]

    @property
    def loaded(self) -> bool:
        return self.properties.get("LoadState") == "loaded"

    @property
    def active(self) -> bool:
        return self.properties.get("ActiveState") in ("active", "activating", "reloading")

    @property
    def failed(self) -> bool:
        return self.properties.get("ActiveState") == "failed"

    @property
    def enabled(self) -> bool:
        return self.properties.get("UnitFileState") == "enabled"

    @property
    def needs_reload(self) -> bool:
        return self.properties.get("NeedDaemonReload") == "yes"


def service_name(typed: str) -> str:
    """The full name of a service. It becomes part of a path, so nothing else may pass."""
    stem = typed[: -len(".service")] if typed.endswith(".service") else typed
    if not _NAME.fullmatch(stem) or len(stem) > 240 or typed.endswith(_OTHER_TYPES):
        raise Refusal(
            f"'{typed}' is not the name of a systemd service. Write it as api, api.service or, for a template, api@1."
        )
    return f"{stem}.service"


def show(host: Host, names: Sequence[str], properties: Sequence[str] = ()) -> list[Unit]:
    """The named units, in order, from one call."""
    if not names:
        return []
    wanted = ",".join([*_COMMON, *properties])
    output = host.run(["systemctl", "show", "--all", f"--property={wanted}", "--", *names])
    units = [Unit(fields(block, "=")) for block in output.strip().split("\n\n")]
    if len(units) != len(names) or not all("Id" in unit.properties for unit in units):
        raise HostError(f"systemctl did not describe {', '.join(names)}. Is systemd running on this host?")
    return units
