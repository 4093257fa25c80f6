"""A container, from what `inspect` prints of it. The engines agree on this much."""

from __future__ import annotations

import contextlib
import ipaddress
import re
from typing import Any, Mapping

from .compose_parser import origin_in
from .model import Binding, Container

# With a prefix length, it is a network.
_ADDRESS = re.compile(r"(?<![\d.])(?:\d+\.){3}\d+(?!\.?\d|/\d\d?\b)|(?:[0-9a-f]*:){2,}[0-9a-f]+(?![0-9a-f.]|/\d)", re.I)
_CONTAINER_PARTS = {
    "the name servers": ("HostConfig", "Dns"),
    "the extra hosts": ("HostConfig", "ExtraHosts"),
    "the log options": ("HostConfig", "LogConfig"),
    "the environment": ("Config", "Env"),
    "the command": ("Config", "Cmd"),
}


def container_in(described: Mapping[str, Any], default_network: str) -> Container:
    name, state, config = described["Name"].lstrip("/"), described["State"], described["HostConfig"]
    networks, ports = (described["NetworkSettings"].get(key) or {} for key in ("Networks", "Ports"))
    labels = described["Config"].get("Labels") or {}
    links = [link for one in (config, *networks.values()) for link in one.get("Links") or []]
    return Container(
        name=name,
        id=described["Id"],
        running=state["Running"],
        network_mode=config["NetworkMode"],
        restart_policy=config["RestartPolicy"]["Name"] or "no",
        privileged=config["Privileged"],
        security_opts=config["SecurityOpt"] or [],
        pid=state["Pid"],
        networks=sorted(networks),
        bindings=[
            Binding(protocol, int(number), one["HostIp"] or "0.0.0.0", int(one["HostPort"] or 0))
            for port, published in sorted(ports.items() if state["Running"] else ())
            for number, dummy, protocol in [port.partition("/")]
            for one in published or []
        ],
        has_ipv6=any(one.get("GlobalIPv6Address") for one in networks.values()),
        links=sorted({link.partition(":")[0].lstrip("/") for link in links}),
        sysctls=sorted(config.get("Sysctls") or {}),
        userns_mode=config.get("UsernsMode") or "",
        starts_as_root=described["Config"].get("User", "").partition(":")[0] in ("", "0", "root"),
        origin=origin_in(labels),
        created=described.get("Created", ""),
        exit_code=state.get("ExitCode", 0),
        is_healthy=(state.get("Health") or {}).get("Status") == "healthy",
        declared_ports=sorted({*(described["Config"].get("ExposedPorts") or {}), *(config.get("PortBindings") or {})}),
        is_routed_by_port_list=_is_routed_by_port_list(labels),
        named_addresses={address for named in addresses_by_part(described).values() for address in named},
        uses_host_gateway=any(one.endswith("host-gateway") for one in config.get("ExtraHosts") or []),
        addresses={
            network: [one[key] for key in ("IPAddress", "GlobalIPv6Address") if one.get(key)]
            for network, one in networks.items()
        },
        own_names=_own_names(name, described, [one for key, one in networks.items() if key != default_network]),
        added_names=[re.split("[=:]", one)[0] for one in config.get("ExtraHosts") or []],
    )


def _is_routed_by_port_list(labels: Mapping[str, str]) -> bool:
    """Traefik's own labels route to its dashboard, which has no port."""
    own = {key.lower(): value.lower() for key, value in labels.items() if key.lower().startswith("traefik.")}
    has_no_need = own.get("traefik.enable") == "false" or "api@internal" in own.values()
    return bool(own) and not has_no_need and not any(key.endswith(".server.port") for key in own)


def _own_names(name: str, described: Mapping[str, Any], networks: list[dict[str, Any]]) -> list[str]:
    """The default network has no name service. A name that is its ID goes with the container anyway."""
    hostname, domain = (described["Config"].get(key) or "" for key in ("Hostname", "Domainname"))
    names = {hostname, hostname.partition(".")[0], f"{hostname}.{domain}".rstrip(".")}
    for one in networks:
        names.update([name, *(one.get("Aliases") or []), *(one.get("DNSNames") or [])])
    return sorted(one for one in names - {described["Id"][:12], "localhost"} if re.fullmatch(r"[\w.-]+", one))


def addresses_by_part(described: Mapping[str, Any]) -> dict[str, set[str]]:
    return {part: addresses_in(described[section].get(key)) for part, (section, key) in _CONTAINER_PARTS.items()}


def addresses_in(value: Any) -> set[str]:
    """In any JSON value, also within a URL or after a host's name."""
    if isinstance(value, (dict, list)):
        return {one for part in (value.values() if isinstance(value, dict) else value) for one in addresses_in(part)}
    found = set()
    for text in (value, value.partition(":")[2]) if isinstance(value, str) else ():
        for word in _ADDRESS.findall(text):
            with contextlib.suppress(ValueError):
                found.add(str(ipaddress.ip_address(word)))
    return found
