"""What a tuning's log keeps of a load, and how the report tells it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from ..source import SetUp


def affecting_figures(load: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in sorted(load.items()) if name != "startup_timeout"}


def set_up_of(load: Mapping[str, Any]) -> SetUp:
    """Servers of one kind may differ in the URL's host and port, and in the names of their clients."""
    url, tools = urlsplit(load["url"])._replace(netloc="").geturl(), sorted(load["senders"].values())
    kind = hashlib.sha256(repr({**load, "url": url, "senders": tools}).encode()).hexdigest()[:16]
    return SetUp(kind, load["warmup"] + load["runs"] * load["duration"], _description(load))


def _description(load: Mapping[str, Any]) -> str:
    if "command" in load:
        sentences = [f"your own benchmark_command ({load['command'][:19]}), run on {' and '.join(load['senders'])}."]
    else:
        sentences = [_requests(load), _sending(load)]
    if "max_error_percent" in load:
        sentences.append(f"Up to {load['max_error_percent']:g}% of the requests may fail.")
    runs = f"{load['runs']} \N{MULTIPLICATION SIGN} {load['duration']} s"
    return " ".join([*sentences, f"A sample's rate is the median of {runs}, after {load['warmup']} s of warm-up."])


def _requests(load: Mapping[str, Any]) -> str:
    count = len(load.get("requests", ()))
    what = f"a mix of {count} requests to" if count > 1 else "one request to" if count else load["method"]
    headers = f", with the headers {', '.join(load['headers'])}" if load["headers"] else ""
    body = f", with a body of {load['body_bytes']} bytes" if load["body_bytes"] else ""
    return f"{what} {load['url']}{headers}{body}."


def _sending(load: Mapping[str, Any]) -> str:
    senders = " and ".join(f"{tool} on {sender}" for sender, tool in load["senders"].items())
    each = " each" if len(load["senders"]) > 1 else ""
    kind = "HTTP/2 connections" if "http_version" in load else "connections"
    closing = ", closed after every request" if "keepalive" in load else ""
    rate = f", at a fixed rate of {load['rate']:g} requests a second{each}" if "rate" in load else ""
    return f"Sent by {senders}, over {load['connections']} {kind}{each}{closing}{rate}."
