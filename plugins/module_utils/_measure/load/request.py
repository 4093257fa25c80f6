"""The request to send. Its query, header values and body may be secrets, so no message repeats them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Mapping
from urllib.parse import urlsplit

from ..._core.errors import Refusal

# HEAD is missing because wrk waits for the body that its answer announces.
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
MAX_BODY_BYTES = 10 * 2**20
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_FRAMING = ("content-length", "transfer-encoding")
_ONLY_HTTP1 = ("connection", "keep-alive", "proxy-connection", "upgrade")
# Any other may hold a credential, since services name theirs freely.
_NO_SECRET = re.compile(
    r"accept(-charset|-encoding|-language)?|content-(encoding|language|type)|if-(modified-since|none-match)|"
    r"x-forwarded-(for|host|port|proto)|x-real-ip|x-requested-with|cache-control|connection|host|origin|pragma|range|"
    r"te|user-agent",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class HttpRequest:
    method: str
    scheme: str
    authority: str
    target: str
    headers: dict[str, str]
    body: bytes | None
    # What the body of a good answer holds.
    expect: str = ""

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def port(self) -> int:
        return urlsplit(self.origin).port or (443 if self.scheme == "https" else 80)

    @property
    def secret_headers(self) -> list[str]:
        return [name for name in self.headers if not _NO_SECRET.fullmatch(name)]

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"

    def http1_headers(self, keepalive: bool) -> dict[str, str]:
        if keepalive:
            return self.headers
        others = {name: value for name, value in self.headers.items() if name.lower() != "connection"}
        return {**others, "Connection": "close"}

    def http2_headers(self) -> dict[str, str]:
        return {name: value for name, value in self.headers.items() if name.lower() not in _ONLY_HTTP1}

    def without_secrets(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "url": self.origin + self.path,
            "headers": sorted(self.headers),
            "body_bytes": len(self.body or b""),
        }


def request_of(options: Mapping[str, Any]) -> HttpRequest:
    method = (options["method"] or "").strip().upper()
    if method not in METHODS:
        raise Refusal(f"method must be one of {', '.join(METHODS)}, and is '{method}'.")
    headers, body = _headers(options["headers"] or {}), options["body"]
    if isinstance(body, (dict, list)) and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = "application/json"
    content = b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
    if len(content) > MAX_BODY_BYTES:
        raise Refusal(f"body has {len(content)} bytes, and the limit is {MAX_BODY_BYTES}. Send a smaller one.")
    # Servers answer 411 to these methods without a length.
    needs_length = method in ("POST", "PUT", "PATCH")
    sent = content if content or needs_length else None
    return HttpRequest(method, *_url_parts(options["url"] or ""), headers, sent, options["expect"] or "")


def _url_parts(typed: str) -> tuple[str, str, str]:
    url = typed.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", url):
        raise Refusal("url must look like http://host:8080/path, with spaces and non-ASCII characters percent-encoded.")
    if parts.username is not None:
        raise Refusal("The load tools do not send credentials from the URL. Give an Authorization header in headers.")
    return parts.scheme, parts.netloc, (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def _headers(typed: Mapping[str, Any]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in typed.items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise Refusal("headers has a key that is not a valid header name. Write it as {Name: value}.")
        if name.lower() in _FRAMING:
            raise Refusal(f"{name} is derived from the body. Leave it out of headers.")
        if name.lower() in map(str.lower, headers):
            raise Refusal(f"{name} is in headers twice. Give it once.")
        # A token that was read from a file ends in a line break.
        text = value.strip() if isinstance(value, str) else json.dumps(value)
        if not isinstance(value, (str, int, float)) or not re.fullmatch(r"[\t -~]+", text):
            raise Refusal(f"The value of the header {name} must be one line of ASCII text, and not empty.")
        # In another spelling, wrk would add a second one.
        headers["Host" if name.lower() == "host" else name] = text
    return headers
