"""Where a host's counters are, as its variables say."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ....module_utils._core import secrecy
from ....module_utils._core.errors import Refusal
from ....module_utils._measure.counters.fetching import Address
from ....module_utils._measure.counters.growth import Metrics, variable_of
from ..._input.variables import Variables, names_of
from .prometheus import Prometheus

Read = TypeVar("Read", bound="CounterSettings")
_PROMETHEUS_SECONDS = 10


@dataclass(frozen=True)
class CounterSettings:
    server: str
    # Those of the module _counters, which hold secrets.
    arguments: dict[str, Any] = field(repr=False)
    prometheus: Prometheus | None

    @classmethod
    def read(cls: type[Read], server: str, variables: Variables) -> Read:
        page, asked = variables["hotpath_metrics_url"], variables["hotpath_prometheus_url"]
        if bool(page) == bool(asked):
            raise Refusal(
                "Live traffic needs one source of counters: either hotpath_metrics_url, a page that each host reads, "
                "such as http://127.0.0.1:8080/metrics, or hotpath_prometheus_url, a server that the controller asks."
            )
        validates, headers = variables["hotpath_metrics_validate_certs"], _headers(variables) if asked else {}
        variable = "hotpath_metrics_url" if page else "hotpath_prometheus_url"
        _require_usable(page or asked, variable, bool(headers), validates, names_of(variables["hotpath_accept"]))
        arguments = {
            "url": page,
            "validate_certs": validates,
            "metrics": {role: _selector(role, variables) for role in Metrics._fields},
            "health_url": variables["hotpath_health_url"],
            "health_validate_certs": variables["hotpath_health_validate_certs"],
        }
        Metrics.of(arguments["metrics"])
        prometheus = Prometheus(Address(asked, validates, _PROMETHEUS_SECONDS), headers) if asked else None
        return cls(server, arguments, prometheus)

    @property
    def watched(self) -> list[str]:
        guards = {"errors": "errors", "latency": "latency"}
        named = [words for role, words in guards.items() if self.arguments["metrics"][role]]
        return [*named, *(["the health URL"] if self.arguments["health_url"] else [])]

    @property
    def origin(self) -> str:
        """Without any part of the URL that may be a secret."""
        url = self.prometheus.address.url if self.prometheus else self.arguments["url"]
        return f"{'Prometheus' if self.prometheus else 'the page'} at {urlsplit(url).netloc.rpartition('@')[2]}"


def _selector(role: str, variables: Variables) -> str:
    if not isinstance(variables.value(variable_of(role)), str | None):
        raise Refusal(f"{variable_of(role)} must be one selector, as text. In YAML, put it in single quotes.")
    return str(variables[variable_of(role)])


def _headers(variables: Variables) -> dict[str, str]:
    given = variables.value("hotpath_prometheus_headers") or {}
    if not isinstance(given, Mapping):
        raise Refusal("hotpath_prometheus_headers must be a mapping, such as {Authorization: Bearer TOKEN}.")
    # A token that is read from a file ends with a line break.
    headers = {str(name).strip(): str(value or "").strip() for name, value in given.items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch("[ -~]+", value):
            raise Refusal("Each of hotpath_prometheus_headers needs a name, and a value of one line in ASCII.")
    return headers


def _require_usable(url: str, variable: str, has_headers: bool, validates: bool, accepted: list[str]) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise Refusal(f"{variable} must be a URL that begins with http:// or https://.")
    has_secret = has_headers or parts.username is not None
    if has_secret and not secrecy.is_verified(url, validates) and secrecy.UNVERIFIED_SERVER not in accepted:
        raise secrecy.unverified(
            "hotpath_prometheus_headers" if has_headers else f"The user and password in {variable}",
            "it is not on loopback, and no certificate is checked",
            "Use loopback, or https with hotpath_metrics_validate_certs=true",
        )
