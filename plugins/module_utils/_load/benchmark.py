"""A warm-up and some runs, reduced to their medians."""

from __future__ import annotations

import re
from dataclasses import asdict
from statistics import median
from typing import Any, Mapping
from urllib.parse import urlsplit

from .._core.errors import Refusal
from .._core.host import Host
from . import probe, wrk

_LIMITS = {
    "duration": (1, 3600),
    "warmup": (0, 3600),
    "runs": (1, 100),
    "connections": (1, 100_000),
    "threads": (1, 1024),
    "timeout": (1, 3600),
    "startup_timeout": (0, 3600),
}


def benchmark(host: Host, options: Mapping[str, Any], send_load: bool) -> dict[str, Any]:
    validate(options)
    if not host.has("wrk"):
        raise Refusal("wrk is not installed on the host that sends the load. Install the wrk package there.")
    load = wrk.Load(
        options["url"], options["connections"], min(options["threads"], options["connections"]), options["timeout"]
    )
    probe.await_success(load.url, load.timeout, options["startup_timeout"])
    # The query stays out of the results, since it may hold a token.
    settings = {**{name: options[name] for name in _LIMITS}, "url": load.url.partition("?")[0]}
    if not send_load:
        return {"load": settings}
    if options["warmup"]:
        # Not judged: a cold service may well time out.
        wrk.run(host, load, options["warmup"])
    runs = [wrk.parse(wrk.run(host, load, options["duration"])) for _ in range(options["runs"])]
    return {
        "load": settings,
        "requests_per_second": median(run.requests_per_second for run in runs),
        "latency_ms": {name: median(run.latency_ms[name] for run in runs) for name in runs[0].latency_ms},
        "runs": [asdict(run) for run in runs],
    }


def validate(options: Mapping[str, Any]) -> None:
    for name, (least, most) in _LIMITS.items():
        if options[name] is None or not least <= options[name] <= most:
            raise Refusal(f"{name} must be between {least} and {most}, and is {options[name]}.")
    try:
        parts = urlsplit(options["url"])
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"https?://[!-~]+", options["url"]):
        raise Refusal("url must look like http://host:8080/path, with spaces and non-ASCII characters percent-encoded.")
    if parts.username is not None:
        raise Refusal("Credentials in the URL are not supported: wrk would not send them. Use a path that needs none.")
