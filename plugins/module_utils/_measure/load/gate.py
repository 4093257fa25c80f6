"""Opens the probe's connections. The load tools check no certificate, so this does, before they start."""

from __future__ import annotations

import socket
import ssl
from urllib.parse import urlsplit

from ..._core import secrecy
from .answer import seconds_left
from .request import HttpRequest
from .run import Load


class Gate:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if load.needs_certificate:
            self._context.load_default_certs()
        else:
            self._context.check_hostname = False
            self._context.verify_mode = ssl.CERT_NONE
        if load.http2:
            # Offered alone, h2 would end in an alert that reads like any other failure.
            self._context.set_alpn_protocols(["h2", "http/1.1"])
        # Where the certificate was good, and for which name. A name may lead to other servers too.
        self.address: str | None = None
        self._name: str | None = None

    def connect(self, request: HttpRequest, deadline: float) -> socket.socket:
        if request.scheme == "http":
            return self._plain(request, deadline)
        causes = []
        for name in self._names(request):
            try:
                wire = self._context.wrap_socket(self._plain(request, deadline), server_hostname=name)
            except ssl.SSLCertVerificationError as error:
                causes.append(error.verify_message.rstrip("."))
                continue
            if self._load.needs_certificate:
                self.address, self._name = wire.getpeername()[0], name
            return wire
        raise secrecy.unverified(
            self._load.mix.secret,
            f"its certificate fails the check ({causes[-1]})",
            "Have the host that sends the load trust its issuer, and give its name in the URL or in a Host header",
        )

    def _names(self, request: HttpRequest) -> list[str | None]:
        """One server of many is reached by its own address, and has the certificate of the service."""
        if self._name:
            return [self._name]
        names = [urlsplit(request.origin).hostname]
        if self._load.needs_certificate:
            names += [one.headers["Host"].partition(":")[0] for one in self._load.mix.requests if "Host" in one.headers]
        return list(dict.fromkeys(filter(None, names)))

    def _plain(self, request: HttpRequest, deadline: float) -> socket.socket:
        place = self.address or urlsplit(request.origin).hostname, request.port
        wire = socket.create_connection(place, seconds_left(deadline))
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return wire
