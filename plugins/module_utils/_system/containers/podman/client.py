"""What recreation asks of Podman."""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import replace
from typing import Any, Iterator, Mapping

from ...._core.errors import HostError, Refusal
from ...._core.host import Host
from ..engine import Instance
from ..model import SPARE_LABEL
from ..recipe import Recipe
from . import cli, copy_plan, state
from .copy_plan import Blueprint

# It makes these in a container's writable layer.
_OWN_FILES = ("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab", "/dev", "/proc", "/sys")
_MOST_BYTES = 5_000_000


class PodmanClient:
    name = cli.PROGRAM
    differences = staticmethod(copy_plan.differences)

    def __init__(self, host: Host) -> None:
        self.host = host
        self.warnings: list[str] = []

    def _run(self, *words: str, stdin: str | None = None) -> str:
        """The command line stays out of the message, since it may hold a secret."""
        output = self.host.attempt([*cli.COMMAND, *words], stdin)
        if output.status != 0:
            raise HostError(f"Podman says: {output.stderr.strip().rpartition('Error: ')[2][-300:].rstrip('.')}.")
        return output.stdout

    def names(self) -> list[str]:
        return self._run("ps", "--all", "--format={{.Names}}").split() if cli.is_in_use(self.host) else []

    def find(self, name: str) -> Instance | None:
        described = cli.inspect(self.host, "container", name) if cli.is_in_use(self.host) else []
        if (found := next((one for one in described if name in (one["Id"], one["Name"])), None)) is None:
            return None
        blueprint, now = copy_plan.blueprint_of(found), found["State"]
        vanishes = blueprint.vanishes and now["Running"]
        spare = json.loads(blueprint.labels.get(SPARE_LABEL) or "{}")
        blueprint = replace(blueprint, **spare.get("stands_for", {}))
        mounted = [*(one["Destination"] for one in found["Mounts"]), *(found["HostConfig"].get("Tmpfs") or {})]
        return Instance(
            name=found["Name"],
            id=found["Id"],
            blueprint=blueprint,
            status=now["Status"],
            exit_code=now["ExitCode"],
            image=blueprint.image,
            volumes=blueprint.anonymous_volumes,
            mount_points=[*mounted, *_OWN_FILES],
            restart_policy=None if blueprint.restart == "no" else blueprint.restart,
            vanishes=vanishes,
            note=spare.get("note"),
        )

    def create(self, name: str, blueprint: Blueprint, note: Any = None) -> str:
        why = state.why_irreplaceable(self.host, blueprint.inspected["Name"]) if note else ""
        if why or blueprint.command is None:
            raise HostError(why)
        tagged = cli.inspect(self.host, "image", blueprint.image_name)
        image = blueprint.image_name if tagged and tagged[0]["Id"] == blueprint.image else blueprint.image
        if note:
            # With these, it would be started at boot, removed, or updated.
            own = {"labels": blueprint.labels, "restart": blueprint.restart, "vanishes": blueprint.vanishes}
            labels = {SPARE_LABEL: json.dumps({"note": note, "stands_for": own})}
            made = replace(blueprint, labels=labels, restart="no", vanishes=False)
        else:
            made = blueprint
        arguments, variables = copy_plan.arguments_for(made, blueprint.command, image)
        return self._run("create", f"--name={name}", *arguments, stdin=variables).split()[-1]

    def start(self, container_id: str) -> None:
        # Otherwise its monitor would end with the service or the login that this call belongs to.
        self.host.run(["env", "-u", "INVOCATION_ID", "-u", "NOTIFY_SOCKET", *cli.COMMAND, "start", container_id])

    def stop(self, container: Instance) -> None:
        self._run("stop", "--ignore", container.id)
        deadline = time.monotonic() + 60
        while container.vanishes and self.find(container.id) and time.monotonic() < deadline:
            time.sleep(0.2)

    def rename(self, container_id: str, name: str) -> None:
        self._run("rename", container_id, name)

    def set_restart_policy(self, container_id: str, policy: Any) -> None:
        """Before version 5.1 it cannot be changed. It matters only if the host boots while the container is kept."""
        if "--restart" in self._run("update", "--help"):
            self._run("update", f"--restart={policy or 'no'}", container_id)

    def delete(self, container_id: str) -> None:
        self._run("rm", container_id)

    def successor(
        self, recipe: Recipe, old: Blueprint | None, may_move: bool, described: Mapping[str, str]
    ) -> Blueprint:
        name = recipe.name
        if described:
            raise Refusal(f"A container of Podman's is copied as it is. Leave the description of {name} out.")
        if old is None or old.command is None:
            raise Refusal(f"The container {name} cannot be copied, since it no longer exists. Deploy it again.")
        own = old.own_network if may_move else old.network
        if own is None and not recipe.host_network:
            raise Refusal(f"The container {name} cannot be copied, since its own network is unknown. Deploy it again.")
        return copy_plan.changed(old, old.command, recipe, old.network if own is None else own)

    def replicas(self, container: Instance) -> list[Instance]:
        return []

    def stop_strays(self, name: str, spare: Instance) -> list[str]:
        return []

    def changes(self, container_id: str) -> dict[str, str]:
        kinds = json.loads(self._run("container", "diff", "--format=json", container_id))
        return {path: kind for kind, paths in kinds.items() for path in paths or []}

    def holds_data(self, container_id: str, path: str) -> bool:
        with self._mounted(container_id) as root:
            kind = self.host.attempt(["stat", "--format=%F", "--", root + path]).stdout.strip()
        return kind not in ("", "directory", "fifo", "socket")

    def content_of(self, container_id: str, path: str) -> bytes:
        with self._mounted(container_id) as root:
            # A link in the container must not lead to a file of the host's.
            file = self.host.resolve(root) + path
            is_plain = self.host.resolve(file) == file and not self.host.attempt(["test", "-f", file]).status
            return self.host.start_of(file, _MOST_BYTES) if is_plain else b""

    @contextlib.contextmanager
    def _mounted(self, container_id: str) -> Iterator[str]:
        root = self._run("mount", container_id).strip()
        try:
            yield root
        finally:
            self._run("unmount", container_id)

    def commit(self, container: Instance, repository: str, tag: str) -> None:
        """An export has the files alone."""
        script = 'id=$1 name=$2; shift 2; "$@" export "$id" | "$@" import --quiet --change CMD=true - "$name"'
        self.host.run(["sh", "-c", script, "sh", container.id, f"{repository}:{tag}", *cli.COMMAND])
