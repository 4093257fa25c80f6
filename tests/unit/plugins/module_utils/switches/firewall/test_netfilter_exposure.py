"""The firewall does not go while it alone closes a port of a container that we move, or have moved."""

from dataclasses import replace

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._core.status import Condition, find_gain
from plugins.module_utils._switches.firewall.exposure import Exposure
from plugins.module_utils._switches.firewall.switch import SWITCH
from plugins.module_utils._system.containers.exposure import hidden_ports, listeners_of
from plugins.module_utils._system.containers.model import Binding
from plugins.module_utils._system.containers.sockets import HostNetwork, Inside
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.network.socket_parser import Listener
from tests.unit.plugins.module_utils.switches.firewall.model import RISKS, RULES, Model

HIDDEN = {"api": hidden_ports("api", [Binding("tcp", 9090, "127.0.0.1", 9090)], [Listener("tcp", "::", 9090)], False)}
NAMED = "9090/tcp of api"
MOVES = {"container_network": Request("host", {"containers": ["api"]})}


def closing(name):
    chain = {"family": "ip", "table": name, "name": "c", "hook": "input", "type": "filter", "policy": "drop"}
    return [{"table": {"family": "ip", "name": name}}, {"chain": chain}]


def host(rules=RULES, native=(), **containers):
    observed = Model(rules).observe()
    return replace(observed, exposure=Exposure(**containers, filters=Filters(observed.live.iptables, list(native))))


def removal(observed, *accept):
    return SWITCH.plan(observed, Request("disabled", {"accept": [*RISKS, *accept]}), Record())


@pytest.mark.parametrize(
    "observed",
    [host(moved=HIDDEN), SWITCH.expecting(host(bridged=HIDDEN), MOVES), host("", [closing("hotpath")], moved=HIDDEN)],
    ids=["moved earlier", "moved by this run", "behind our translation"],
)
def test_the_port_is_named_and_needs_its_risk(observed):
    with pytest.raises(Refusal, match=f"{NAMED}.*exposed_ports"):
        removal(observed)
    accepted = removal(observed, "exposed_ports")
    assert all(NAMED in " ".join(lines) for lines in (accepted.gives_up, accepted.warnings))


@pytest.mark.parametrize(
    "observed",
    [host(bridged=HIDDEN), host(native=[closing("own")], moved=HIDDEN), host("", moved=HIDDEN)],
    ids=["not moved", "closed by a table that stays", "open already"],
)
def test_a_port_that_the_removal_does_not_open_needs_none(observed):
    assert removal(observed).exposes == []


def test_a_firewall_that_is_off_is_not_refused_for_rules_that_cannot_be_read():
    observed = replace(host(""), exposure=Exposure(HIDDEN, filters=Filters(unread=["nft is not installed"])))
    assert removal(observed).exposes == []


@pytest.mark.parametrize(
    ("inside", "of_host", "ports"),
    [
        (None, [], [9090, 51820]),
        (Inside(True, age_seconds=1), [], [9090, 51820]),
        (Inside(True, [Listener("tcp", "127.0.0.1", 9090, 7)], age_seconds=1), [], [51820]),
        (Inside(True, age_seconds=600), [Listener("udp", "0.0.0.0", 51820, 7)], [51820]),
        (Inside(True, age_seconds=600), [Listener("tcp", "0.0.0.0", 9090, 7)], []),
    ],
    ids=["stopped", "starting", "on loopback now", "a tunnel of the kernel's", "another program's"],
)
def test_a_moved_container_may_have_ports_that_its_processes_do_not_show(inside, of_host, ports):
    journalled = {"listeners": [["tcp", "0.0.0.0", 9090], ["udp", "0.0.0.0", 51820]]}
    hidden = hidden_ports("api", [], listeners_of(journalled, inside, HostNetwork(of_host)), False)
    assert [one.packets[0].destination_port for one in hidden] == ports


def test_the_gain_that_inspect_offers_names_the_port():
    stateful = RULES.replace("-A INPUT", "-A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT\n-A INPUT")
    found = find_gain(SWITCH, None, Condition({}, observed=host(stateful, bridged=HIDDEN)), Request("nftables"), MOVES)
    assert ("exposed_ports" in found.names("accept"), NAMED in found.exposes[0]) == (True, True)
