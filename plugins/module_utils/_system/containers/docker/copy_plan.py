"""All that makes a container what it is, how to ask Docker for another like it, and how two differ."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Mapping, Sequence

from ..comparison import named_differences
from ..model import OWN_NETWORK, with_profile

COMPOSE = "com.docker.compose."
PROJECT, SERVICE = f"{COMPOSE}project", f"{COMPOSE}service"
_OF_THE_NETWORK = ("NetworkMode", "PortBindings", "PublishAllPorts", "ExtraHosts")
_OF_AN_ENDPOINT = ("IPAMConfig", "Links", "DriverOpts", "GwPriority", "MacAddress")
# They depend on the client that made it, or are compared in another form.
_NOT_COMPARED = {
    *("AttachStdin", "AttachStdout", "AttachStderr", "StdinOnce", "ConsoleSize", "ContainerIDFile", "ArgsEscaped"),
    *("Image", "Env", "Labels", "ExposedPorts", "Volumes", "Binds", "Mounts", "VolumesFrom", "SecurityOpt"),
}
_IN_ORDER = ("Cmd", "Entrypoint", "Test", "Shell", "Dns", "DnsSearch")


@dataclass(frozen=True)
class Network:
    mode: str = "host"
    ports: dict[str, Any] = field(default_factory=dict)
    publishes_all: bool = False
    extra_hosts: list[str] = field(default_factory=list)
    # By network, that of `mode` first.
    endpoints: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Before Docker 25, it is no part of an endpoint.
    mac_address: str = ""
    # Where it was given the host's own. On the host's network, that cannot be told from what Docker fills in.
    hostname: str = ""


@dataclass(frozen=True)
class Blueprint:
    # Its ID, since a tag can move or go.
    image: str
    # Docker's Config and HostConfig, without what `network` has.
    config: dict[str, Any] = field(repr=False)
    host: dict[str, Any] = field(repr=False)
    network: Network
    # Docker's Mounts: what the settings and the image have led to.
    mounts: list[dict[str, Any]]

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.config.get("Labels") or {})

    @property
    def environment(self) -> dict[str, str]:
        return dict(entry.partition("=")[::2] for entry in self.config.get("Env") or [])

    @property
    def own_network(self) -> Network | None:
        """How its owner connects it. None on the host's network, unless we have noted that."""
        if self.network.mode != "host":
            return self.network
        return Network(**json.loads(self.labels[OWN_NETWORK])) if OWN_NETWORK in self.labels else None

    @property
    def anonymous_volumes(self) -> list[dict[str, Any]]:
        """Also those that an earlier copy has taken over, and so names."""
        return [one for one in self.mounts if one["Type"] == "volume" and re.fullmatch("[0-9a-f]{64}", one["Name"])]

    def having(self, config: Mapping[str, Any] | None = None, **host: Any) -> Blueprint:
        return replace(self, config={**self.config, **(config or {})}, host={**self.host, **host})


def blueprint_of(inspected: Mapping[str, Any], hostname: str) -> Blueprint:
    """`hostname` is the host's."""
    config, host, short_id = dict(inspected["Config"]), dict(inspected["HostConfig"]), inspected["Id"][:12]
    mode, ports, publishes_all, extra_hosts = (host.pop(key, None) for key in _OF_THE_NETWORK)
    mode = "bridge" if mode == "default" else mode
    # Docker fills in a host name, and the copy must get its own.
    shares = mode.startswith("container:") or host.get("UTSMode") == "host"
    borrowed = hostname if config["Hostname"] == hostname and mode != "host" and not shares else ""
    if shares or config["Hostname"] in (short_id, hostname):
        config["Hostname"] = ""
    if mode.startswith("container:"):
        config["ExposedPorts"] = None
    host["Links"] = [re.sub(r"^/(.*):/.*/", r"\1:", link) for link in host.get("Links") or []]
    joined = {} if mode in ("host", "none") else inspected["NetworkSettings"].get("Networks") or {}
    if joined and mode not in joined:
        # The mode is a network's ID, or one that it has left since.
        mode = min(joined, key=lambda name: not (joined[name].get("NetworkID") or "").startswith(mode))
    endpoints = {
        name: {
            **{key: joined[name][key] for key in _OF_AN_ENDPOINT if joined[name].get(key)},
            "Aliases": sorted(set(joined[name].get("Aliases") or []) - {short_id}),
        }
        for name in sorted(joined, key=lambda name: name != mode)
    }
    mac_address = config.pop("MacAddress", None) or ""
    network = Network(mode, ports or {}, bool(publishes_all), extra_hosts or [], endpoints, mac_address, borrowed)
    return Blueprint(inspected["Image"], config, host, network, list(inspected["Mounts"] or []))


def changed(
    old: Blueprint, security_opts: Sequence[str], own: Network, to_host: bool, names: Sequence[str]
) -> Blueprint:
    """`own` is how its owner connects it, and `names` are further entries for its /etc/hosts."""
    labels = {key: value for key, value in old.labels.items() if key != OWN_NETWORK}
    if to_host and own.mode != "host":
        labels[OWN_NETWORK] = json.dumps(asdict(own))
    extra_hosts = list(dict.fromkeys([*own.extra_hosts, *names]))
    network = replace(Network() if to_host else own, extra_hosts=extra_hosts)
    exposed = {**(old.config.get("ExposedPorts") or {}), **{port: {} for port in network.ports}}
    new = old.having({"Labels": labels, "ExposedPorts": exposed}, SecurityOpt=list(security_opts))
    return replace(new, network=network)


def request_for(blueprint: Blueprint, image: str) -> dict[str, Any]:
    """With its first network only, which is all that Docker takes before version 25."""
    network, carried = blueprint.network, {one["Destination"]: one for one in blueprint.anonymous_volumes}
    binds = [bind for bind in blueprint.host.get("Binds") or [] if ":" in bind]
    bound = {_path(bind.split(":")[1]) for bind in binds}
    mounts = {_path(one["Target"]): one for one in blueprint.host.get("Mounts") or []}
    for path, volume in carried.items():
        if path not in bound and not mounts.get(path, {}).get("Source"):
            # Without NoCopy, Docker would fill an empty one from the image again.
            options = {**(mounts.get(path, {}).get("VolumeOptions") or {}), "NoCopy": True}
            named = {"Type": "volume", "Source": volume["Name"], "Target": path, "ReadOnly": not volume["RW"]}
            mounts[path] = {**named, "VolumeOptions": options}
    connected = (network.mode, network.ports, network.publishes_all, network.extra_hosts or None)
    entrypoint = blueprint.config.get("Entrypoint")
    return {
        **blueprint.config,
        **({"MacAddress": network.mac_address} if network.mac_address else {}),
        "Hostname": blueprint.config["Hostname"] or network.hostname,
        # Docker shows one that was cleared as null, and would take that as a wish for the image's.
        "Entrypoint": [""] if entrypoint is None else entrypoint,
        "Image": image,
        "HostConfig": {
            **blueprint.host,
            **dict(zip(_OF_THE_NETWORK, connected)),
            "Binds": binds or None,
            "Mounts": list(mounts.values()),
            "Links": blueprint.host["Links"] or None,
        },
        "NetworkingConfig": {"EndpointsConfig": dict(list(network.endpoints.items())[:1])},
    }


def with_volumes_of(old: Blueprint, new: Blueprint) -> Blueprint:
    """As `new` would be with the anonymous volumes of `old` in the place of its own."""
    carried = {one["Destination"]: one for one in old.anonymous_volumes}
    others = [one for one in new.mounts if one not in new.anonymous_volumes or one["Destination"] not in carried]
    taken = {one["Destination"] for one in others}
    return replace(new, mounts=[*others, *(one for path, one in carried.items() if path not in taken)])


def differences(old: Blueprint, new: Blueprint, with_network: bool) -> list[str]:
    compared = {
        "the environment": (old.environment, new.environment),
        "the mounts": (_mounts(old), _mounts(new)),
        "the Compose project": (_project(old), _project(new)),
        "the labels": (_own_labels(old), _own_labels(new)),
        "the limits and settings": (_settings(old), _settings(new)),
        "the network": (_connections(old), _connections(new)) if with_network else ({}, {}),
    }
    found = named_differences(old.image == new.image, compared)
    # On its way back, the names that we gave it go.
    if not with_network and old.network.mode != "host" and set(_names(old)) - set(_names(new)):
        found.append("the network (extra hosts)")
    return found


def _path(path: str) -> str:
    return "/" + "/".join(part for part in path.split("/") if part not in ("", "."))


def _mounts(blueprint: Blueprint) -> dict[str, Any]:
    asked = {_path(one["Target"]): one for one in blueprint.host.get("Mounts") or []}
    return {
        one["Destination"]: (
            one["Type"],
            one.get("Name") or _path(one.get("Source") or ""),
            one["RW"],
            (one.get("Propagation") or "rprivate") if one["Type"] == "bind" else None,
            (asked.get(one["Destination"], {}).get("VolumeOptions") or {}).get("Subpath"),
            _plain(asked.get(one["Destination"], {}).get("TmpfsOptions")),
        )
        for one in blueprint.mounts
        # Docker lists one from --tmpfs here only at times. It is among the settings.
        if one["Type"] != "tmpfs" or one["Destination"] in asked
    }


def _project(blueprint: Blueprint) -> dict[str, Any]:
    return {"name": blueprint.labels.get(PROJECT), "service": blueprint.labels.get(SERVICE)}


def _own_labels(blueprint: Blueprint) -> dict[str, str]:
    return {key: value for key, value in blueprint.labels.items() if not key.startswith((COMPOSE, OWN_NETWORK))}


def _settings(blueprint: Blueprint) -> dict[str, Any]:
    settings = {key: one for key, one in {**blueprint.config, **blueprint.host}.items() if key not in _NOT_COMPARED}
    options = (re.sub("[:=]true$", "", one) for one in with_profile(blueprint.host.get("SecurityOpt") or [], None))
    settings["SecurityOpt"] = list({re.sub(r"^([\w-]+):", r"\1=", one) for one in options})
    for key in ("CapAdd", "CapDrop"):
        settings[key] = list({re.sub("^CAP_", "", one.upper()) for one in settings.get(key) or []})
    if (settings.get("RestartPolicy") or {}).get("Name") == "no":
        del settings["RestartPolicy"]
    return dict(_plain(settings) or {})


def _names(blueprint: Blueprint) -> list[str]:
    return sorted(re.sub("^([^:=]*)=", r"\1:", entry) for entry in blueprint.network.extra_hosts)


def _connections(blueprint: Blueprint) -> dict[str, Any]:
    network = blueprint.network
    shown = {f"port {port}": bindings or [{}] for port, bindings in network.ports.items()}
    return {
        **{key: sorted((one.get("HostIp", ""), one.get("HostPort", "")) for one in shown[key]) for key in shown},
        **{name: _plain(one) or {} for name, one in network.endpoints.items()},
        "mode": None if network.endpoints else network.mode,
        "all ports": network.publishes_all,
        "extra hosts": _names(blueprint),
        "host name": network.hostname,
    }


def _plain(value: Any, key: str = "") -> Any:
    """Clients and versions write 'not set' in several ways, and most lists in any order."""
    if isinstance(value, dict):
        # An entry without a value still counts in these.
        return {name: _plain(one, name) for name, one in value.items() if _plain(one, name) or key == "Tmpfs"} or None
    if isinstance(value, list):
        return (value if key in _IN_ORDER else sorted(json.dumps(_plain(one), sort_keys=True) for one in value)) or None
    return str(value) if value or (value == 0 and key in ("MemorySwappiness", "StopTimeout")) else None
