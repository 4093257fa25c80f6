"""Runs wrk, and takes its figures from a hook rather than from its report, whose units vary."""

from __future__ import annotations

import json
import tempfile

from ..._core.host import Host
from .request import HttpRequest
from .run import PERCENTILES, InvalidRun, Load, Tally, output_of

_MARK = "hotpath-figures "
# Only done(): a response() hook would make wrk parse every answer, and so become the bottleneck.
_HOOK = """
done = function(summary, latency, requests)
  local e = summary.errors
  io.write(string.format(
    '\\nhotpath-figures {"microseconds": %.0f, "requests": %.0f, "p50": %.0f, "p90": %.0f, "p99": %.0f, ' ..
    '"errors": {"connection": %.0f, "status": %.0f, "timeout": %.0f}}\\n',
    summary.duration, summary.requests, latency:percentile(50), latency:percentile(90), latency:percentile(99),
    e.connect + e.read + e.write, e.status, e.timeout))
end
"""


def run(host: Host, load: Load, seconds: int) -> Tally:
    # The request goes into a file that only we can read, and so stays out of the process list.
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script(load.request))
        file.flush()
        options = {"duration": seconds, "connections": load.connections, "threads": load.threads}
        words = [f"--{name}={value}" for name, value in {**options, "timeout": load.timeout}.items()]
        return parse(output_of(host, ["wrk", *words, f"--script={file.name}", f"{load.request.origin}/"]))


def script(request: HttpRequest) -> str:
    fields = {"method": request.method.encode(), "path": request.target.encode(), "body": request.body}
    fields.update({f"headers[{_quoted(name.encode())}]": value.encode() for name, value in request.headers.items()})
    return "".join(f"wrk.{name} = {_quoted(value)}\n" for name, value in fields.items() if value is not None) + _HOOK


def parse(output: str) -> Tally:
    try:
        raw = json.loads(output.rpartition(_MARK)[2])
        latency = {name: raw[name] / 1000 for name in PERCENTILES}
        return Tally(int(raw["requests"]), raw["microseconds"] / 1e6, latency, {**raw["errors"], "redirect": 0})
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidRun(f"wrk printed no figures: {output[-300:]!r}") from error


def _quoted(data: bytes) -> str:
    """A Lua string of nothing but escapes, so that no byte can end it."""
    return '"' + data.decode("latin-1").translate({byte: f"\\{byte:03}" for byte in range(256)}) + '"'
