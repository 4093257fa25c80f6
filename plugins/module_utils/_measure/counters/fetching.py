"""One GET, with no proxy and no redirect, so that a token goes nowhere else. No message holds the URL."""

from __future__ import annotations

import base64
import contextlib
import functools
import http.client
import ssl
from typing import Iterator, Mapping, NamedTuple
from urllib.parse import unquote, urlsplit

from ..._core.errors import HostError

MOST_BYTES = 16 * 2**20
_context = functools.lru_cache(maxsize=1)(ssl.create_default_context)


class Address(NamedTuple):
    url: str
    validate_certs: bool = True
    seconds: float = 5

    def __repr__(self) -> str:
        return "Address()"


class Connection:
    def __init__(self, address: Address) -> None:
        with _reporting():
            self._parts = parts = urlsplit(address.url)
            place = parts.netloc.rpartition("@")[2]
            self._http = http.client.HTTPConnection(place, timeout=address.seconds)
            if parts.scheme == "https":
                context = _context() if address.validate_certs else ssl._create_unverified_context()
                self._http = http.client.HTTPSConnection(place, timeout=address.seconds, context=context)
            self._http.connect()

    def get(self, headers: Mapping[str, str] | None = None) -> tuple[int, str]:
        """The status and the body. It closes the connection."""
        parts, sent = self._parts, {"Accept": "text/plain, */*;q=0.1", "Connection": "close"}
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            sent["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        with _reporting(), contextlib.closing(self._http):
            path = (parts.path or "/") + (parts.query and f"?{parts.query}")
            self._http.request("GET", path, headers={**sent, **(headers or {})})
            answer = self._http.getresponse()
            body = answer.read(MOST_BYTES + 1)
        if len(body) > MOST_BYTES:
            raise HostError(f"The answer is larger than the limit of {MOST_BYTES >> 20} MiB.")
        if answer.length:
            raise HostError("The answer was cut short.")
        return answer.status, body.decode("utf-8-sig", "replace")

    def page(self) -> str:
        status, text = self.get()
        if status != 200:
            raise HostError(f"The page answered with status {status}.")
        return text


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise HostError(
            f"The certificate is not valid ({error.verify_message}). Have its issuer trusted, or set "
            "hotpath_metrics_validate_certs=false."
        ) from None
    except OSError as error:
        raise HostError(f"There was no answer ({error}).") from None
    # Their texts may hold the URL or a header.
    except (ValueError, http.client.InvalidURL):
        raise HostError("The URL or a header is not valid.") from None
    except http.client.HTTPException:
        raise HostError("There was no complete answer in HTTP.") from None
