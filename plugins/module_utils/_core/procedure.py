"""Checks the options that say how a change under the timer is made. The controller and the module both do that."""

from __future__ import annotations

from typing import Any, Mapping

from . import secrecy
from .errors import Refusal
from .switch import TIMER_OPTIONS, Switch


def check(switch: Switch[Any], parameters: Mapping[str, Any]) -> None:
    if not switch.timer:
        return
    seconds, limits = parameters["confirm_timeout"], TIMER_OPTIONS["confirm_timeout"]
    if seconds != 0 and not limits.least <= seconds <= limits.most:
        raise Refusal(f"confirm_timeout must be {limits.least} to {limits.most} seconds, or 0 for no timer.")
    trust = parameters["health_validate_certs"], parameters["accept"] or []
    secrecy.require_usable_url(parameters["external_health_url"], "external_health_url", *trust)
    secrecy.require_usable_url(parameters["health_url"], "health_url (hotpath_health_url in the playbooks)", *trust)
