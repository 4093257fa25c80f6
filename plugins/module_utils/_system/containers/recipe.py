"""What the switches want of containers, and how that is joined for one of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Collection


@dataclass(frozen=True)
class Recipe:
    """All that the switches want of one container. The user's tasks get it as hotpath_container."""

    name: str
    security_opts: list[str] = field(default_factory=list)
    # Otherwise it gets the networks and ports that its owner gives it. None where no switch has a say in that.
    host_network: bool | None = None
    # Each as name:address, beside those that its owner gives it.
    extra_hosts: list[str] = field(default_factory=list)
    # What it must keep, where it exists: its image's ID, and each anonymous volume as name:path.
    image: str = ""
    volumes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Wishes:
    """The return values of one switch that bear on containers."""

    # Its fact.
    after: dict[str, Any] = field(default_factory=dict)
    # By container, as in a recipe.
    security_opts: dict[str, list[str]] = field(default_factory=dict)
    host_network: dict[str, bool] = field(default_factory=dict)
    extra_hosts: dict[str, list[str]] = field(default_factory=dict)

    @property
    def has_units(self) -> bool:
        """Whether a restart may replace one of its containers."""
        return any(one.get("unit") for one in self.after.get("containers", {}).values())

    @property
    def containers(self) -> dict[str, list[str]]:
        """The security options that they have, where those are known."""
        found = {name: one["security_opts"] for name, one in self.after.get("containers", {}).items()}
        return {name: options for name, options in found.items() if options is not None}


def recipe_of(name: str, last_seen: list[str], wishes: Collection[Wishes]) -> Recipe:
    """What no switch wants changed stays as it is."""
    wanted = [one.security_opts[name] for one in wishes if name in one.security_opts]
    seen = [one.containers[name] for one in wishes if name in one.containers]
    networks = [one.host_network[name] for one in wishes if name in one.host_network]
    names = dict.fromkeys(entry for one in wishes for entry in one.extra_hosts.get(name, []))
    return Recipe(name, [*wanted, *seen, last_seen][0], any(networks) if networks else None, list(names))
