"""Chooses the load tool, and installs one where that is allowed."""

from __future__ import annotations

from ..._core.errors import Refusal
from ..._core.host import Host
from . import h2load, wrk

RUNNERS = {"wrk": wrk.run, "h2load": h2load.run}
# By package manager, the preferred tool first.
_PACKAGES = {
    "apt-get": {"wrk": "wrk", "h2load": "nghttp2-client"},
    "dnf": {"h2load": "nghttp2"},
    "yum": {"h2load": "nghttp2"},
    "zypper": {"h2load": "nghttp2"},
}


def provide(host: Host, wanted: str, may_install: bool, check_mode: bool) -> tuple[str, str | None]:
    """The tool, and the package that it took, if any."""
    tools = list(RUNNERS) if wanted == "auto" else [wanted]
    for tool in filter(host.has, tools):
        return tool, None
    manager = next(filter(host.has, _PACKAGES), "")
    offers = [(tool, package) for tool, package in _PACKAGES.get(manager, {}).items() if tool in tools]
    missing = f"The host that sends the load has no {' and no '.join(tools)}."
    if not offers:
        raise Refusal(f"{missing} No package is known for it there, so install it by hand, or choose another tool.")
    tool, package = offers[0]
    if not may_install:
        where = " On RHEL and its rebuilds, first enable the CRB repository." if manager == "dnf" else ""
        raise Refusal(
            f"{missing} Install the package {package} there, or allow that: hotpath_allow_install=true.{where}"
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
