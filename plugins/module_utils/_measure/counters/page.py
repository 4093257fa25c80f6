"""A page of metrics, in Prometheus' text format or as nginx's stub_status writes it. Pure."""

from __future__ import annotations

import functools
import re
from typing import Collection, Iterator, NamedTuple

from ..._core.errors import HostError

# The name that stub_status' one counter gets here.
NGINX_REQUESTS = "nginx_http_requests_total"
_STUB_STATUS = re.compile(r"\s*Active connections: *\d+\s+server accepts handled requests.*\s+\d+ +\d+ +(\d+)")
_QUOTED = r'"((?:\\.|[^\\"])*)"'
# After the value, there may be a timestamp, or OpenMetrics' exemplar.
_SAMPLE = re.compile(
    rf"([A-Za-z_:][\w:]*(?![\w:]))?[ \t]*(\{{(?:{_QUOTED}|[^\"}}])*\}})?[ \t]*(?P<value>[^\s{{]+)(?:\s|$)"
)
_LABEL = re.compile(rf"(?:(\w+)|{_QUOTED})[ \t]*(?:=[ \t]*{_QUOTED})?")
_TYPE = re.compile(rf"^[ \t]*#[ \t]+TYPE[ \t]+(?:{_QUOTED}|(\S+))[ \t]+(\w+)", re.MULTILINE)


class Series(NamedTuple):
    name: str
    # Sorted, and without empty ones, which count as missing.
    labels: tuple[tuple[str, str], ...] = ()


def is_stub_status(text: str) -> bool:
    return bool(_STUB_STATUS.match(text))


def samples(text: str, names: Collection[str] | None = None) -> Iterator[tuple[Series, float]]:
    """Only the lines that hold one of the names are parsed, since a page may be long and is read often."""
    if status := _STUB_STATUS.match(text):
        yield Series(NGINX_REQUESTS), float(status[1])
        return
    is_wanted = re.compile("" if names is None else "|".join(map(re.escape, names))).search
    for line in map(str.strip, filter(is_wanted, text.split("\n"))):
        if line and line[0] != "#":
            series, value = _sample(line)
            if names is None or series.name in names:
                yield series, value


def types(text: str) -> dict[str, str]:
    """A metric may be declared before it has any series."""
    return {_unescaped(quoted) or plain: kind for quoted, plain, kind in _TYPE.findall(text)}


def _sample(line: str) -> tuple[Series, float]:
    try:
        if (found := _SAMPLE.match(line)) and (series := _series(found[1] or "", found[2] or "")).name:
            return series, float(found["value"])
    except ValueError:
        pass
    # The line is not quoted: a page that is something else may hold a secret.
    raise HostError("The page is neither in Prometheus' text format nor nginx's stub_status.")


@functools.lru_cache(maxsize=2**16)
def _series(name: str, braces: str) -> Series:
    labels = {}
    for found in _LABEL.finditer(braces):
        label = found[1] or _unescaped(found[2])
        if found[3] is None:
            name = name or label
        elif found[3]:
            labels[label] = _unescaped(found[3])
    return Series(name, tuple(sorted(labels.items())))


def _unescaped(text: str) -> str:
    return re.sub(r'\\([\\"n])', lambda found: "\n" if found[1] == "n" else found[1], text)
