"""Sockets, and what firewalls do to a packet. Where the answer depends on the sender, it is never "open"."""

import ipaddress
import json
import socket
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._system.netfilter import dump
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.netfilter.walk import Packet
from plugins.module_utils._system.network import socket_parser
from plugins.module_utils._system.network.socket_parser import Listener
from tests.support import paths

CASES = paths.CASES
# What nft prints for forms.nft.
FORMS = json.loads((CASES / "container_network/forms.json").read_text())["nftables"]
ports = st.integers(1, 65535)


def word(filters, port=8080, protocol="tcp", family="ip"):
    fate = filters.fate(Packet(family, "input", protocol, port))
    return "open" if fate.is_open else "partly" if fate.may_pass else "closed"


def iptables(*rules, policy="DROP", interfaces=("eth0",), command="iptables-nft", table="filter"):
    chains = dict.fromkeys(rule.split()[0] for rule in rules if not rule.startswith(("INPUT", "FORWARD")))
    lines = [f"*{table}", f":INPUT {policy}", *(f":{chain} -" for chain in chains), *(f"-A {rule}" for rule in rules)]
    return Filters({command: dump.parse("\n".join([*lines, "COMMIT"]), "test")}, interfaces=list(interfaces))


@given(st.ip_addresses(), ports, st.sampled_from(["little", "big"]), st.sampled_from(["0A", "01", "07"]))
def test_a_socket_is_read_back_as_the_kernel_prints_it(address, port, order, state):
    words = struct.unpack(f"{'<' if order == 'little' else '>'}{len(address.packed) // 4}I", address.packed)
    text = f"title\n 0: {''.join(f'{one:08X}' for one in words)}:{port:04X} 0:0 {state} 0:0 0:0 0 33 0 77 1\n"
    expected = str(getattr(address, "ipv4_mapped", None) or address)
    for table, waits in (("tcp", "0A"), ("udp6", "07")):
        assert socket_parser.parse(table, text, order) == [Listener(table[:3], expected, port, 77)] * (state == waits)


def test_a_real_socket_is_found():
    with socket.create_server(("127.0.0.1", 0)) as server:
        found = socket_parser.parse("tcp", Path("/proc/self/net/tcp").read_text(), sys.byteorder)
        assert server.getsockname() in [(one.address, one.port) for one in found]


@pytest.mark.parametrize(
    ("one", "other", "clashes"),
    [
        ("0.0.0.0", "127.0.0.1", True),
        ("::", "192.0.2.1", True),
        ("127.0.0.1", "192.0.2.1", False),
        ("0.0.0.0", "::1", False),
    ],
)
def test_which_addresses_clash(one, other, clashes):
    one, other = Listener("tcp", one, 80), Listener("tcp", other, 80)
    assert one.clashes_with(other) == other.clashes_with(one) == clashes
    assert not one.clashes_with(one._replace(protocol="udp"))


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["INPUT -i lo -j ACCEPT", "INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"], "closed"),
        (["INPUT -p tcp -m multiport --dports 22,8000:8100 -j ACCEPT"], "open"),
        (["INPUT -p udp -m udp --dport 8080 -j ACCEPT"], "closed"),
        (["INPUT -p tcp -m tcp ! --dport 8080 -j ACCEPT"], "closed"),
        (["INPUT -s 203.0.113.0/24 -p tcp -m tcp --dport 8080 -j ACCEPT"], "partly"),
        (["INPUT -i eth+ -j ACCEPT"], "open"),
        (["INPUT -i docker0 -j ACCEPT"], "closed"),
        (["INPUT -m conntrack --ctstate DNAT -j ACCEPT"], "closed"),
        (["INPUT ! -i lo -d 127.0.0.0/8 -j REJECT --reject-with icmp-port-unreachable", "INPUT -j ACCEPT"], "open"),
        (["INPUT -p tcp -m tcp ! --tcp-flags FIN,SYN,RST,ACK SYN -j DROP", "INPUT -j ACCEPT"], "open"),
        (["INPUT -m limit --limit 5/sec -j ACCEPT"], "partly"),
        (["INPUT -m socket -j ACCEPT"], "partly"),
        (["INPUT -j NFQUEUE --queue-num 1", "INPUT -j ACCEPT"], "partly"),
        (['INPUT -j LOG --log-prefix "-j ACCEPT"'], "closed"),
        (['INPUT -m comment --comment "a -j ACCEPT" -j DROP', "INPUT -j ACCEPT"], "closed"),
        (["INPUT -m comment --comment -j -j DROP", "INPUT -j ACCEPT"], "closed"),
        (["INPUT -g own", "INPUT -j ACCEPT", "own -j RETURN"], "closed"),
        (["INPUT -j own", "INPUT -j ACCEPT", "own -m addrtype --dst-type LOCAL -j RETURN", "own -j DROP"], "open"),
    ],
)
def test_iptables(rules, expected):
    assert word(iptables(*rules)) == expected


def test_every_table_back_end_and_interface_counts_and_only_its_own_family():
    assert word(iptables("INPUT -i eth0 -j ACCEPT", interfaces=["eth0", "eth1"])) == "partly"
    assert word(iptables("INPUT -i eth0 -j ACCEPT", interfaces=[])) == "partly"
    assert word(iptables(table="mangle")) == "closed"
    both = Filters({**iptables("INPUT -j ACCEPT").iptables, **iptables(command="iptables-legacy").iptables})
    assert (word(both), word(both, family="ip6")) == ("closed", "open")
    assert word(iptables(command="ip6tables-nft")) == "open"


def test_what_cannot_be_read_is_neither_open_nor_closed():
    assert word(Filters(unread=["nft is not installed"])) == "partly"


SENDERS = ["203.0.113.1", "203.0.113.2", "198.51.100.1"]
rules = st.tuples(
    st.integers(0, 2),
    st.sampled_from([None, "203.0.113.1/32", "203.0.113.0/24"]),
    st.sampled_from([None, 80, 8080]),
    st.booleans(),
    st.sampled_from(["ACCEPT", "DROP", "RETURN", "LOG", "-j", "-g"]),
)


def passes(model, sender, chain=0):
    """One real packet. None where it comes back from the chain."""
    for place, network, port, negates, target in model:
        from_there = network is None or ipaddress.ip_address(sender) in ipaddress.ip_network(network)
        if place != chain or not from_there or (port and (port == 8080) == negates) or target == "LOG":
            continue
        if target[0] != "-":
            return {"ACCEPT": True, "DROP": False, "RETURN": None}[target]
        if (inner := passes(model, sender, chain + 1)) is not None or target == "-g":
            return inner
    return None


def as_iptables(model, policy):
    names, lines = ["INPUT", "c1", "c2", "c3"], [f"c{number} -j RETURN" for number in (1, 2, 3)]
    for place, network, port, negates, target in reversed(model):
        matches = [f"-s {network}"] * bool(network) + [f"-p tcp -m tcp {'! ' * negates}--dport {port}"] * bool(port)
        lines.insert(
            0, " ".join([names[place], *matches, f"{target} c{place + 1}" if target[0] == "-" else f"-j {target}"])
        )
    return iptables(*lines, policy=policy)


def as_nftables(model, policy):
    def match(header, field, right, op="=="):
        return {"match": {"op": op, "left": {"payload": {"protocol": header, "field": field}}, "right": right}}

    place = {"family": "inet", "table": "t"}
    listing = [{"chain": {**place, "name": "c0", "hook": "input", "type": "filter", "policy": policy.lower()}}]
    for chain, network, port, negates, target in model:
        parts = [match("tcp", "dport", port, "!=" if negates else "==")] if port else []
        if network:
            address, dummy, length = network.partition("/")
            parts.append(match("ip", "saddr", {"prefix": {"addr": address, "len": int(length)}}))
        parts.append({{"-j": "jump", "-g": "goto"}.get(target, target.lower()): {"target": f"c{chain + 1}"}})
        listing.append({"rule": {**place, "chain": f"c{chain}", "handle": 1, "expr": parts}})
    return Filters(native=[listing])


@pytest.mark.parametrize("written", [as_iptables, as_nftables])
@given(model=st.lists(rules, max_size=8), policy=st.sampled_from(["ACCEPT", "DROP"]))
def test_open_and_closed_hold_for_every_sender(written, model, policy):
    fates = {policy == "ACCEPT" if (end := passes(model, sender)) is None else end for sender in SENDERS}
    said = word(written(model, policy))
    assert fates <= {"open": {True}, "closed": {False}, "partly": {True, False}}[said]
    assert said != "partly" or any(network for dummy, network, *dummy in model)


@pytest.mark.parametrize(
    ("expected", "numbers"),
    [
        ("open", [22, 53, 80, 443, 4000, 8050, 60002]),
        ("closed", [23, 81, 444, 6000, 60001]),
        ("partly", [5432, 6379, 7000]),
    ],
)
def test_nftables(expected, numbers):
    filters = Filters(native=[FORMS], interfaces=["eth0"])
    assert {port: word(filters, port) for port in numbers} == dict.fromkeys(numbers, expected)


def test_nftables_minds_family_protocol_and_what_it_does_not_know():
    filters = Filters(native=[FORMS], interfaces=["eth0"])
    assert [word(filters, port, family="ip6") for port in (4000, 5432, 6000)] == ["closed", "closed", "open"]
    assert [word(filters, port, "udp") for port in (53, 80)] == ["open", "closed"]
    queue = {"rule": {"family": "inet", "table": "forms", "chain": "input", "handle": 1, "expr": [{"queue": {}}]}}
    assert word(Filters(native=[[queue, *FORMS]]), 80) == "partly"
    assert word(Filters(native=[[{"table": {"flags": ["dormant"]}}, *FORMS]]), 81) == "open"
