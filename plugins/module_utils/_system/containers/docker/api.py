"""Docker's own API. Its command line cannot copy a container, and would show an environment in the process list."""

from __future__ import annotations

import http.client
import json
import socket
from typing import Any, Mapping
from urllib.parse import quote, urlencode

from ...._core.errors import HostError
from ...._core.host import Host
from . import copy_plan
from .copy_plan import Blueprint

# A container may take long to stop.
_PATIENCE_SECONDS = 900


class Absent(HostError):
    """Docker has no such thing."""


class Api:
    def __init__(self, host: Host, address: str) -> None:
        self.host, self.address = host, address
        self.warnings: list[str] = []
        self._root = self.ask("GET", "/info")["DockerRootDir"]

    def ask(self, method: str, path: str, body: Mapping[str, Any] | None = None, **query: str) -> Any:
        text = self.exchange(method, path, body, query)[1]
        return json.loads(text) if text else None

    def get(self, kind: str, name: str) -> dict[str, Any] | None:
        """One of its containers, images or networks."""
        try:
            return dict(self.ask("GET", f"/{kind}/{quote(name)}{'' if kind == 'networks' else '/json'}"))
        except Absent:
            return None

    def container(self, name: str) -> dict[str, Any] | None:
        """By its whole name or ID. Docker itself takes a name such as 'db' for the start of an ID too."""
        found = self.get("containers", name)
        if found is None or name not in (found["Id"], found["Name"][1:]):
            return None
        # The API does not tell a MAC address that was asked for from one that Docker has drawn.
        saved = json.loads(self.host.read(f"{self._root}/containers/{found['Id']}/config.v2.json") or "{}")
        asked = saved.get("NetworkSettings", {}).get("Networks") or {}
        for network, endpoint in (found["NetworkSettings"].get("Networks") or {}).items():
            endpoint["MacAddress"] = asked.get(network, {}).get("DesiredMacAddress")
        return found

    def containers(self, *labels: str) -> list[dict[str, Any]]:
        """A summary of each that has these labels."""
        return list(self.ask("GET", "/containers/json", all="1", filters=json.dumps({"label": labels})))

    def blueprint_of(self, container: Mapping[str, Any]) -> Blueprint:
        return copy_plan.blueprint_of(container, socket.gethostname())

    def is_image_of(self, name: str, blueprint: Blueprint) -> bool:
        return (self.get("images", name) or {}).get("Id") == blueprint.image

    def image_name(self, blueprint: Blueprint) -> str:
        """Its tag, unless that has moved or gone."""
        tag: str = blueprint.config["Image"]
        return tag if self.is_image_of(tag, blueprint) else blueprint.image

    def exchange(
        self, method: str, path: str, body: Mapping[str, Any] | None, query: Mapping[str, str]
    ) -> tuple[http.client.HTTPMessage, bytes]:
        connection = http.client.HTTPConnection("docker")
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_PATIENCE_SECONDS)
            connection.sock.connect(self.address[len("unix://") :])
            sent = None if body is None else json.dumps(body)
            connection.request(method, f"{path}?{urlencode(query)}", sent, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            text = answer.read()
        except (OSError, http.client.HTTPException) as error:
            raise HostError(f"Docker does not answer on {self.address}: {error}.") from error
        finally:
            connection.close()
        if answer.status >= 400:
            reason = json.loads(text).get("message") if text.startswith(b"{") else answer.reason
            raise (Absent if answer.status == 404 else HostError)(f"Docker says: {str(reason).rstrip('.')}.")
        return answer.headers, text
