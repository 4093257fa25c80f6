"""What recreation asks of Docker."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import tarfile
from typing import Any

from ..engine import Instance
from ..model import SPARE_LABEL
from . import copy_plan
from .api import Absent, Api
from .copy_plan import COMPOSE, PROJECT, SERVICE, Blueprint
from .daemon import Daemon
from .successor import successor_of

_NO_RESTART = {"Name": "no"}
# Where Docker mounts its --init.
_INIT = ("/sbin/docker-init", "/usr/sbin/docker-init")
_CHANGES = ("changed", "added", "deleted")
# Go's bits for a folder, a pipe and a socket.
_HOLDS_NOTHING = 1 << 31 | 1 << 25 | 1 << 24


class DockerClient(Api):
    name = Daemon.name
    differences = staticmethod(copy_plan.differences)
    successor = successor_of

    def names(self) -> list[str]:
        return [name[1:] for one in self.containers() for name in one["Names"] if name.count("/") == 1]

    def find(self, name: str) -> Instance | None:
        if (found := self.container(name)) is None:
            return None
        blueprint, state = self.blueprint_of(found), found["State"]
        vanishes = bool(blueprint.host["AutoRemove"] and state["Running"])
        spare = json.loads(blueprint.labels.get(SPARE_LABEL) or "{}")
        blueprint = blueprint.having(spare.get("config"), **spare.get("host", {}))
        policy, anonymous = blueprint.host["RestartPolicy"], blueprint.anonymous_volumes
        mounted = [one["Destination"] for one in blueprint.mounts]
        return Instance(
            name=found["Name"][1:],
            id=found["Id"],
            blueprint=blueprint,
            status=state["Status"],
            exit_code=state["ExitCode"],
            image=blueprint.image,
            volumes=[f"{one['Name']}:{one['Destination']}{'' if one['RW'] else ':ro'}" for one in anonymous],
            mount_points=[*mounted, *(blueprint.host.get("Tmpfs") or {}), *_INIT],
            restart_policy=None if policy["Name"] in ("", "no") else policy,
            vanishes=vanishes,
            note=spare.get("note"),
        )

    def create(self, name: str, blueprint: Blueprint, note: Any = None) -> str:
        if note:
            # With these, Compose would take the spare for a replica, and Docker might start or remove it.
            config = {"Labels": blueprint.labels, "Image": blueprint.config["Image"]}
            host = {key: blueprint.host[key] for key in ("RestartPolicy", "AutoRemove")}
            labels = {SPARE_LABEL: json.dumps({"note": note, "config": config, "host": host})}
            blueprint = blueprint.having({"Labels": labels}, RestartPolicy=_NO_RESTART, AutoRemove=False)
        request = copy_plan.request_for(blueprint, self.image_name(blueprint))
        made = str(self.ask("POST", "/containers/create", request, name=name)["Id"])
        for network, endpoint in list(blueprint.network.endpoints.items())[1:]:
            self.ask("POST", f"/networks/{network}/connect", {"Container": made, "EndpointConfig": endpoint})
        return made

    def start(self, container_id: str) -> None:
        self.ask("POST", f"/containers/{container_id}/start")

    def stop(self, container: Instance) -> None:
        with contextlib.suppress(Absent):
            self.ask("POST", f"/containers/{container.id}/stop")
            if container.vanishes:
                self.ask("POST", f"/containers/{container.id}/wait", condition="removed")

    def rename(self, container_id: str, name: str) -> None:
        self.ask("POST", f"/containers/{container_id}/rename", name=name)

    def set_restart_policy(self, container_id: str, policy: Any) -> None:
        self.ask("POST", f"/containers/{container_id}/update", {"RestartPolicy": policy or _NO_RESTART})

    def delete(self, container_id: str) -> None:
        self.ask("DELETE", f"/containers/{container_id}")

    def replicas(self, container: Instance) -> list[Instance]:
        labels = container.blueprint.labels
        if PROJECT not in labels or SERVICE not in labels:
            return []
        same = self.containers(*(f"{key}={labels[key]}" for key in (PROJECT, SERVICE)), f"{COMPOSE}oneoff=False")
        return [found for one in same if (found := self.find(one["Id"]))]

    def stop_strays(self, name: str, spare: Instance) -> list[str]:
        """Without the name that a project was given, Compose starts its service once more, on the same bind mounts."""
        labels, found = spare.blueprint.labels, []
        if PROJECT not in labels:
            return []
        for one in self.containers(*(f"{key}={labels.get(key)}" for key in (SERVICE, f"{COMPOSE}project.working_dir"))):
            project, stray = one["Labels"].get(PROJECT), self.find(one["Id"])
            if project != labels[PROJECT] and stray and stray.name != name and self._is_newer(stray, spare):
                self.stop(stray)
                found.append(
                    f"The tasks started {stray.name} in the Compose project {project}, and it was stopped again. "
                    f"Give them --project-name={labels[PROJECT]}."
                )
        return found

    def _is_newer(self, *pair: Instance) -> bool:
        # Docker gives both times in UTC.
        first, second = (self.container(one.id) for one in pair)
        return bool(first and second and first["Created"] > second["Created"])

    def changes(self, container_id: str) -> dict[str, str]:
        changes = self.ask("GET", f"/containers/{container_id}/changes") or []
        return {one["Path"]: _CHANGES[one["Kind"]] for one in changes}

    def holds_data(self, container_id: str, path: str) -> bool:
        try:
            headers = self.exchange("HEAD", f"/containers/{container_id}/archive", None, {"path": path})[0]
        except Absent:
            return False
        return not json.loads(base64.b64decode(headers["X-Docker-Container-Path-Stat"]))["mode"] & _HOLDS_NOTHING

    def content_of(self, container_id: str, path: str) -> bytes:
        try:
            packed = self.exchange("GET", f"/containers/{container_id}/archive", None, {"path": path})[1]
        except Absent:
            return b""
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            first = archive.next()
            file = archive.extractfile(first) if first and first.isfile() else None
            return file.read() if file else b""

    def commit(self, container: Instance, repository: str, tag: str) -> None:
        # Docker fills in what is left out. Nor must the image belong to a Compose project.
        old = container.blueprint
        blank = {"Env": [f"{key}=" for key in old.environment], "Labels": dict.fromkeys(old.labels, "")}
        self.ask("POST", "/commit", blank, container=container.id, repo=repository, tag=tag)
