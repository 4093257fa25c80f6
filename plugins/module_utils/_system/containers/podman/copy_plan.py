"""All that makes a container what it is, how to ask Podman for another like it, and how two differ."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, Mapping

from ..comparison import named_differences
from ..model import OWN_NETWORK, profile_in, with_profile
from ..recipe import Recipe
from . import command_parser
from .command_parser import Command, Option

UNIT_LABEL = "PODMAN_SYSTEMD_UNIT"
_OF_THE_NETWORK = ("network", "network-alias", "publish", "publish-all", "ip", "ip6", "mac-address", "add-host")
# They concern only the call that made it, or name files and variables of that moment. The copy gets what they led to.
_NOT_REPEATED = {
    *("name", "detach", "detach-keys", "attach", "replace", "cidfile", "conmon-pidfile", "pidfile", "sig-proxy", "rmi"),
    *("pull", "quiet", "authfile", "creds", "preserve-fd", "preserve-fds", "passwd", "restart", "rm"),
    *("env", "env-file", "env-host", "env-merge", "label", "label-file"),
}
# Podman fills these in as a container starts, or they are compared in another form.
_NOT_COMPARED = {
    *("Hostname", "Env", "Labels", "Annotations", "CreateCommand", "Image", "ExposedPorts", "Volumes", "Binds"),
    *("AttachStdin", "AttachStdout", "AttachStderr", "ContainerIDFile", "LogConfig", "SecurityOpt", "RestartPolicy"),
    *("AutoRemove", "AutoRemoveImage", "NetworkMode", "PortBindings", "PublishAllPorts", "ExtraHosts", "Passwd"),
    *("sdNotifyMode", "sdNotifySocket", "Devices", "GroupAdd"),
}
_SECRET = "*******"


@dataclass(frozen=True)
class Blueprint:
    # Its ID, and the name by which it was asked for.
    image: str
    image_name: str
    # None where Podman has no record of one.
    command: Command | None = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    labels: dict[str, str]
    # As --restart takes it.
    restart: str
    vanishes: bool
    inspected: Mapping[str, Any] = field(repr=False)

    @property
    def anonymous_volumes(self) -> list[str]:
        """Each as --volume takes it. Also those that an earlier copy has taken over, and so names."""
        own = [one for one in self.inspected["Mounts"] if re.fullmatch("[0-9a-f]{64}", one.get("Name") or "")]
        return [f"{one['Name']}:{one['Destination']}{'' if one['RW'] else ':ro'}" for one in own]

    @property
    def own_network(self) -> list[Option] | None:
        """How its owner connects it. None on the host's network, unless we have noted that."""
        if self.inspected["HostConfig"]["NetworkMode"] != "host":
            return self.network
        return (
            [(one[0], one[1]) for one in json.loads(self.labels[OWN_NETWORK])] if OWN_NETWORK in self.labels else None
        )

    @property
    def network(self) -> list[Option]:
        return [one for one in self.command.options if one[0] in _OF_THE_NETWORK] if self.command else []


def blueprint_of(inspected: Mapping[str, Any]) -> Blueprint:
    config, policy = inspected["Config"], inspected["HostConfig"]["RestartPolicy"]
    environment = dict(entry.partition("=")[::2] for entry in config.get("Env") or [])
    own = {key: value for key, value in environment.items() if (key, value) != ("HOSTNAME", config["Hostname"])}
    tries = f":{policy['MaximumRetryCount']}" if policy.get("MaximumRetryCount") else ""
    return Blueprint(
        inspected["Image"],
        inspected["ImageName"],
        command_parser.parse(config.get("CreateCommand") or []),
        {key: value for key, value in own.items() if value != _SECRET},
        dict(config.get("Labels") or {}),
        f"{policy['Name'] or 'no'}{tries}",
        inspected["HostConfig"]["AutoRemove"],
        inspected,
    )


def changed(old: Blueprint, command: Command, recipe: Recipe, own: list[Option]) -> Blueprint:
    """`own` is how its owner connects it."""
    labels = {key: value for key, value in old.labels.items() if key != OWN_NETWORK}
    network = own
    if recipe.host_network and ("network", "host") not in own:
        labels[OWN_NETWORK] = json.dumps(own)
        network = [("network", "host"), *(one for one in own if one[0] == "add-host")]
    network = [*network, *(("add-host", entry) for entry in recipe.extra_hosts if ("add-host", entry) not in network)]
    options = [one for one in command.options if one[0] not in _OF_THE_NETWORK and not _is_profile(one)]
    options += [("security-opt", one) for one in with_profile([], profile_in(recipe.security_opts))]
    return replace(old, labels=labels, command=command._replace(options=[*options, *network]))


def _is_profile(option: Option) -> bool:
    return option[0] == "security-opt" and profile_in([option[1]]) is not None


def arguments_for(blueprint: Blueprint, command: Command, image: str) -> tuple[list[str], str]:
    """Those of `podman create`, and its standard input. That has the variables, which so show in no process list."""
    mounts = {os.path.normpath(one["Destination"]): one for one in blueprint.inspected["Mounts"]}
    options = [_resolved(one, mounts) for one in command.options if one[0] not in _NOT_REPEATED]
    named = " ".join(value for name, value in options if name in ("volume", "mount"))
    is_borrowed = any(name == "volumes-from" for name, dummy in options)
    options += [("volume", one) for one in blueprint.anonymous_volumes if one[:64] not in named and not is_borrowed]
    options += [("label", f"{key}={value}") for key, value in blueprint.labels.items()]
    options += [("rm", "true")] if blueprint.vanishes else [("restart", blueprint.restart)]
    variables = [f"{key}={value}" for key, value in blueprint.environment.items()]
    # A file of variables has one on each line.
    options += [("env", one) for one in variables if re.search("[\r\n]", one)]
    lines = "".join(f"{one}\n" for one in variables if not re.search("[\r\n]", one))
    words = [f"--{name}={value}" for name, value in options]
    return [*words, "--env-file=/dev/stdin", "--pull=never", "--", image, *command.arguments], lines or "\n"


def _resolved(option: Option, mounts: Mapping[str, Mapping[str, Any]]) -> Option:
    """A relative path meant its owner's working directory, and a volume without a name must be the same one."""
    name, value = option
    if name == "volume":
        parts = value.split(":")
        target = parts[1] if parts[1:] else parts[0]
        if mount := mounts.get(os.path.normpath(target)):
            source = mount.get("Name") or mount["Source"]
            return name, ":".join(
                [source if parts[0].startswith(".") or not parts[1:] else parts[0], target, *parts[2:]]
            )
    if name == "mount":
        fields = dict(one.partition("=")[::2] for one in value.split(","))
        mount = mounts.get(
            os.path.normpath(fields.get("target") or fields.get("dst") or fields.get("destination") or ".")
        )
        if mount and not (fields.get("source") or fields.get("src") or ".").startswith("."):
            return option
        if mount and mount["Type"] in ("bind", "volume"):
            others = [one for one in value.split(",") if one.partition("=")[0] not in ("source", "src")]
            return name, ",".join([*others, f"source={mount.get('Name') or mount['Source']}"])
    return option


def differences(old: Blueprint, new: Blueprint, with_network: bool) -> list[str]:
    compared = {
        "the environment": (_variables(old, new), _variables(new, old)),
        "the mounts": (_mounts(old), _mounts(new)),
        "the labels": (_own_labels(old), _own_labels(new)),
        "the limits and settings": (_settings(old), _settings(new)),
        "the network": (_connections(old), _connections(new)) if with_network else ({}, {}),
    }
    return named_differences(old.image == new.image, compared)


def _variables(blueprint: Blueprint, other: Blueprint) -> dict[str, str]:
    """Podman adds HOME only as a container starts."""
    return {key: one for key, one in blueprint.environment.items() if key != "HOME" or key in other.environment}


def _mounts(blueprint: Blueprint) -> dict[str, Any]:
    return {one["Destination"]: (one["Type"], one["Source"], one["RW"]) for one in blueprint.inspected["Mounts"]}


def _own_labels(blueprint: Blueprint) -> dict[str, str]:
    return {key: value for key, value in blueprint.labels.items() if key != OWN_NETWORK}


def _settings(blueprint: Blueprint) -> dict[str, Any]:
    inspected = blueprint.inspected
    given = {**inspected["Config"], **inspected["HostConfig"]}
    settings = {key: one for key, one in given.items() if one and key not in _NOT_COMPARED}
    return {
        **settings,
        # It shows the default limits only once it has started.
        "Ulimits": sorted(
            value for name, value in (blueprint.command.options if blueprint.command else []) if name == "ulimit"
        ),
        "SecurityOpt": sorted(with_profile(given.get("SecurityOpt") or [], None)),
        "RestartPolicy": blueprint.restart,
        "AutoRemove": blueprint.vanishes,
        "LogConfig": given["LogConfig"]["Type"],
        **{key: inspected.get(key) for key in ("Pod", "OCIRuntime")},
    }


def _connections(blueprint: Blueprint) -> dict[str, Any]:
    """By what was asked for, since Podman draws a port anew where none was given."""
    return {name: sorted(value for key, value in blueprint.network if key == name) for name in _OF_THE_NETWORK}
