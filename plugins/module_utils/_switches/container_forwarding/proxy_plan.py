"""no_userland_proxy: who needs Docker's proxy, and the settings and the guard without it."""

from __future__ import annotations

from typing import Iterator

from ..._core.errors import listed
from ..._core.plan import Plan, Request, Run
from ..._core.record import Record
from ..._system.containers.model import Container
from ..._system.netfilter.docker import ENGINE_INTERFACE
from ..._system.network import guard_plan
from ..._system.network.socket_parser import family_of
from .bridges import localnet_of
from .docker import FILTERS_WITHOUT_PROXY, FORWARDS_BETWEEN_NETWORKS, PROXY_KEY, UNIT, config_plan
from .observe import Observed
from .options import NO_PROXY

# In the journal, the bridges that routed 127.0.0.0/8 before.
_LOCALNET = "route_localnet"
# Before connection tracking and NAT. An answer from a container gets such an address only afterwards.
_HOOK, _RULES = "prerouting priority -300", ("ip daddr 127.0.0.0/8 drop", "ip saddr 127.0.0.0/8 drop")
_LEAVE = f"Leave {NO_PROXY} out of features."
_GIVES_UP = (
    "Docker turns route_localnet on for its bridges. A rule of this collection's keeps packets for 127.0.0.0/8 from "
    f"containers and from the network out, so a port that only loopback could reach stays so ({NO_PROXY}).",
    "A published port no longer answers on ::1, nor over IPv6 at all unless its container has an IPv6 address.",
    "A service sees every program on the host as the address of its bridge. It sees a neighbour that calls its "
    "published port as that container, and no longer as the bridge.",
)


def is_off_already(observed: Observed, record: Record) -> bool:
    return not config_plan.was_changed(record) and observed.daemon.setting(PROXY_KEY, True) is False


def callers(observed: Observed, same_bridge: bool) -> list[str]:
    """Each says that a container can call another's published port at an address of the host. Few show if they do."""
    bridged = [one for one in observed.running if set(one.networks) & set(observed.networks)]

    def may_call(caller: Container, server: Container) -> bool:
        has_a_way_out = any(
            not observed.networks[name].is_internal for name in caller.networks if name in observed.networks
        )
        shared = set(caller.networks) & set(server.networks)
        is_apart = set(caller.networks) != set(server.networks)
        return caller is not server and has_a_way_out and bool(shared if same_bridge else is_apart)

    return [
        f"{listed(names, most=3)} to port {ports[0]} of {server.name}"
        for server in bridged
        if (ports := [one.host_port for one in server.bindings if not one.is_local])
        and (names := [one.name for one in bridged if may_call(one, server)])
    ]


def obstacles(observed: Observed) -> Iterator[str]:
    if not observed.guard.has_nft:
        yield f"{NO_PROXY} needs a rule that keeps the host's loopback private. {guard_plan.NEEDS_NFT}"
    if observed.daemon.setting("iptables", True) is False and any(one.bindings for one in observed.running):
        yield f"Docker writes no firewall rules here, so only its proxy forwards a published port. {_LEAVE}"


def risks(observed: Observed, is_filtered: bool) -> Iterator[tuple[str, str]]:
    version, bindings = observed.daemon.version, [(one, its) for one in observed.running for its in one.bindings]
    over_ipv6 = [
        f"{its.host_port} of {one.name}"
        for one, its in bindings
        if family_of(its.address) == "ip6" and (its.is_local or one.has_ipv6 or observed.has_global_ipv6)
    ]
    if over_ipv6:
        yield (
            "lost_ipv6",
            f"Only Docker's proxy answers on ::1, and over IPv6 for a container without an IPv6 address. That concerns "
            f"the ports {listed(over_ipv6)}. If no client uses IPv6, publish them on 0.0.0.0 or 127.0.0.1.",
        )
    lost = callers(observed, same_bridge=False) if version < FORWARDS_BETWEEN_NETWORKS else []
    if version < FILTERS_WITHOUT_PROXY and not is_filtered:
        lost += callers(observed, same_bridge=True)
    if lost:
        yield (
            "lost_hairpin",
            f"Without the proxy, these connections at an address of the host would hang: {listed(lost, '; ')}. "
            "Where containers talk to each other, put them on one network and have them use their names.",
        )
    local = {(its.protocol, its.host_port) for dummy, its in bindings}
    fates = (observed.filters.on_loopback(*port) for port in sorted(local) if observed.filters)
    if rules := list(dict.fromkeys(fate.obstacle for fate in fates if fate.obstacle)):
        yield (
            "bypassed_rules",
            f"These may restrict who on the host reaches a published port, and NAT would go past them: "
            f"{listed(rules, '; ', most=5)}.",
        )


def turn_off(result: Plan, observed: Observed, request: Request, record: Record) -> None:
    daemon, is_new = observed.daemon, observed.daemon.settings.get(PROXY_KEY) is not False
    guard_plan.put(result, observed.guard, record, _HOOK, _RULES, "keep packets for 127.0.0.0/8 from other devices out")
    result.found[_LOCALNET] = {"bridges": [name for name, one in observed.bridges.items() if one.routes_localnet]}
    config_plan.set_keys(result, record, daemon, {PROXY_KEY: False})
    if config_plan.is_outdated(result, record, daemon, {PROXY_KEY: False}, [PROXY_KEY]) or observed.proxies:
        config_plan.add_restart(result, daemon, request, may_refuse=is_new)
    result.gives_up += _GIVES_UP


def take_back(result: Plan, observed: Observed, request: Request, record: Record) -> bool:
    """Returns whether no daemon runs without its proxy any more."""
    daemon = observed.daemon
    config_plan.take_back(result, record, daemon)
    if config_plan.is_outdated(result, record, daemon, config_plan.as_found(record, daemon), [PROXY_KEY]):
        config_plan.add_restart(result, daemon, request, may_refuse=False)
        return False
    if daemon.broken:
        result.pending.restart.append(UNIT)
    # Docker never turns it off again.
    own, found = {one.bridge for one in observed.networks.values()}, record.things(_LOCALNET).get("bridges", [])
    for name, bridge in observed.bridges.items():
        if bridge.routes_localnet and name not in found and (name in own or ENGINE_INTERFACE.fullmatch(name)):
            result.operations.append(Run(f"turn route_localnet off for {name}", ("tee", localnet_of(name)), "0\n"))
    guard_plan.take_back(result, observed.guard, record)
    return True
