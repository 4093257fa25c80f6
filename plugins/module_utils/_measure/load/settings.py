"""The module's options, checked, and as a result may show them."""

from __future__ import annotations

import hashlib
from typing import Any, Mapping

from ..._core import secrecy
from ..._core.errors import Refusal
from .mix import Mix, entries_of, mix_of
from .options import MAX_SECONDS_OF_SLICES, NUMBERS, OPTIONS, SLICES
from .request import request_of
from .run import Load, Window

_HTTP2 = {"1.1": False, "2": True, "2.0": True}


def load_of(options: Mapping[str, Any]) -> Load:
    for name, option in NUMBERS.items():
        option.require_within(name, options[name])
    rate, budget, connections = options["rate"] or None, options["max_error_percent"] or 0, options["connections"]
    if rate:
        OPTIONS["rate"].require_within("rate", rate)
    OPTIONS["max_error_percent"].require_within("max_error_percent", budget)
    version = str(options["http_version"] or OPTIONS["http_version"].default).strip()
    if version not in _HTTP2:
        raise Refusal(f"http_version must be 1.1 or 2, and is '{version}'.")
    threads, keepalive = min(options["threads"], connections), options["keepalive"] is not False
    mix, accept = _mix(options), [risk.strip().lower() for risk in options["accept"] or []]
    load = Load(mix, connections, threads, options["timeout"], rate, keepalive, _HTTP2[version], budget, accept)
    if load.needs_certificate and mix.requests[0].scheme == "http":
        raise secrecy.unverified(mix.secret, "the URL is plain HTTP to another host", "Use an https URL")
    return load


def windows_of(slices: Mapping[str, Any]) -> list[Window]:
    for name, option in SLICES.items():
        option.require_within(f"slices.{name}", slices[name])
    start_at, period, settle, seconds = (slices[name] for name in ("start_at", "period", "settle", "seconds"))
    if settle + seconds >= period:
        raise Refusal("slices.period must be longer than settle and seconds together, to leave a gap.")
    if period * slices["count"] > MAX_SECONDS_OF_SLICES:
        raise Refusal(f"The slices may take {MAX_SECONDS_OF_SLICES} seconds at most. Lower slices.count.")
    return [Window(start_at + index * period, settle, seconds, exact=True) for index in range(slices["count"])]


def shown(options: Mapping[str, Any], load: Load) -> dict[str, Any]:
    """Stored tunings are compared by this, so an option that came later shows only where it is set."""
    nothing = {"method": "", "url": "", "headers": [], "body_bytes": 0}
    command = options["command"]
    later = {
        "requests": entries_of(options["requests"]) and load.mix.without_secrets(),
        "expect": options["expect"],
        "rate": load.rate,
        "http_version": load.http2 and "2",
        "max_error_percent": load.max_error_percent,
        "command": command and f"sha256:{hashlib.sha256(command.encode()).hexdigest()}",
    }
    return {
        **(request_of(options).without_secrets() if options["url"] else nothing),
        **{name: options[name] for name in NUMBERS},
        **{name: value for name, value in later.items() if value},
        **({} if load.keepalive else {"keepalive": False}),
    }


def _mix(options: Mapping[str, Any]) -> Mix:
    if options["url"]:
        return mix_of(options)
    if not options["command"]:
        raise Refusal("Name what to request in url, such as http://192.0.2.1:8080/, or give a command.")
    if entries_of(options["requests"]) or options["expect"]:
        raise Refusal("requests and expect need url, which names the server. Give it, or leave them out.")
    return Mix()
