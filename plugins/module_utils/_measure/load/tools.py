"""Chooses the load tool, and installs one where that is allowed."""

from __future__ import annotations

from typing import Sequence

from ..._core.errors import Refusal
from ..._core.host import Host
from . import h2load, wrk
from .run import Load

# By package manager, the preferred tool first. A module cannot call Ansible's own, which would install python3-apt too.
_PACKAGES = {
    "apt-get": {"wrk": "wrk", "h2load": "nghttp2-client"},
    "dnf": {"h2load": "nghttp2"},
    "yum": {"h2load": "nghttp2"},
    "zypper": {"h2load": "nghttp2"},
}


def able(wanted: str, load: Load) -> list[str]:
    """The tools that can send this load, the preferred one first."""
    obstacles = {"wrk": wrk.obstacle(load), "h2load": h2load.obstacle(load)}
    asked = list(obstacles) if wanted == "auto" else [wanted]
    tools = [tool for tool in asked if not obstacles[tool]]
    if not tools:
        reasons = " ".join(f"{tool} cannot {obstacles[tool]}." for tool in asked)
        way_out = "Change that, or send the load with command." if all(obstacles.values()) else "Set tool to auto."
        raise Refusal(f"{reasons} {way_out}")
    if "h2load" in tools and (exposure := h2load.exposure(load)):
        tools.remove("h2load")
        if not tools:
            way_out = "send the load with command" if obstacles["wrk"] else "set tool to auto"
            raise Refusal(f"{exposure} Otherwise, {way_out}.", h2load.VISIBLE_HEADERS)
    return tools


def provide(
    host: Host, tools: Sequence[str], may_install: bool, check_mode: bool, remark: str = ""
) -> tuple[str, str | None]:
    """One of the tools, and the package that it took, if any. The remark is for a host that has only h2load."""
    for tool in filter(host.has, tools):
        return tool, None
    manager = next(filter(host.has, _PACKAGES), "")
    offers = [(tool, package) for tool, package in _PACKAGES.get(manager, {}).items() if tool in tools]
    missing = f"The host that sends the load has no {' and no '.join(tools)}, which this load needs."
    if remark and host.has("h2load"):
        missing = f"{remark} {missing}"
    if not offers:
        raise Refusal(
            f"{missing} No package is known for it there, so install it by hand, or send the load with command."
        )
    tool, package = offers[0]
    if not may_install:
        where = " On RHEL and its rebuilds, first enable the CRB repository." if manager == "dnf" else ""
        raise Refusal(
            f"{missing} Install the package {package} there, or allow its installation with "
            f"hotpath_allow_install=true.{where}"
        )
    if not check_mode:
        _install(host, manager, package)
    return tool, package


def _install(host: Host, manager: str, package: str) -> None:
    if manager != "apt-get":
        host.run([manager, "install", "-y", package])
        return
    # A fresh image has no package lists. One stale source must not stand in the way of the rest.
    host.attempt(["apt-get", "update"])
    # needrestart's hook would restart services, which nobody allowed.
    quietly = ["env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]
    host.run([*quietly, "apt-get", "install", "-y", "--no-install-recommends", "--no-remove", package])
