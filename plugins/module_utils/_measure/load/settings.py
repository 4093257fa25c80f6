"""The module's options, checked, and as a result may show them."""

from __future__ import annotations

import hashlib
from typing import Any, Mapping

from ..._core import secrecy
from ..._core.errors import Refusal
from .mix import Mix, entries_of, mix_of
from .request import request_of
from .run import Load

_LIMITS = {
    "duration": (1, 3600),
    "warmup": (0, 3600),
    "runs": (0, 100),
    "connections": (1, 100_000),
    "threads": (1, 1024),
    "timeout": (1, 3600),
    "startup_timeout": (0, 3600),
}
_HTTP2 = {"1.1": False, "2": True, "2.0": True}


def load_of(options: Mapping[str, Any]) -> Load:
    for name, (least, most) in _LIMITS.items():
        require_between(name, options[name], least, most)
    rate, budget, connections = options["rate"] or None, options["max_error_percent"] or 0, options["connections"]
    if rate:
        require_between("rate", rate, 0.1, 10_000_000)
    require_between("max_error_percent", budget, 0, 50)
    version = str(options["http_version"] or "1.1").strip()
    if version not in _HTTP2:
        raise Refusal(f"http_version must be 1.1 or 2, and is '{version}'.")
    threads, keepalive = min(options["threads"], connections), options["keepalive"] is not False
    mix, accept = _mix(options), [risk.strip().lower() for risk in options["accept"] or []]
    load = Load(mix, connections, threads, options["timeout"], rate, keepalive, _HTTP2[version], budget, accept)
    if load.needs_certificate and mix.requests[0].scheme == "http":
        raise secrecy.unverified(mix.secret, "the URL is plain HTTP to another host", "Use an https URL")
    return load


def require_between(name: str, value: float | None, least: float, most: float) -> None:
    if value is None or not least <= value <= most:
        raise Refusal(f"{name} must be between {least} and {most}, and is {value}.")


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
        **{name: options[name] for name in _LIMITS},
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
