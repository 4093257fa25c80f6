from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.container_network.facts import describe
from plugins.module_utils._switches.container_network.observe import Observed, expecting
from plugins.module_utils._switches.container_network.planner import plan
from plugins.module_utils._system.containers.model import Binding, Container, Network, Origin
from plugins.module_utils._system.containers.sockets import HostNetwork, Inside
from plugins.module_utils._system.netfilter import dump
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.network.socket_parser import Listener
from tests.unit.plugins.module_utils.system.docker_states import ABSENT, BROKEN, INSTALLED

RISKS = ["exposed_ports", "filtered_ports", "bypassed_rules", "lost_ipv6"]
ORIGINAL = Request("original")
PUBLIC = Binding("tcp", 8080, "0.0.0.0", 8080)
API = Container("api", "id1", True, networks=["bridge"], bindings=[PUBLIC])
ANSWERS = "-A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT"
ALLOWS_API = "-A INPUT -p tcp -m tcp --dport 8080 -j ACCEPT"


def to_host(*accept, containers=("api",)):
    return Request("host", {"containers": list(containers), "accept": list(accept)})


def listening(*ports, address="0.0.0.0"):
    return [Listener("tcp", address, port) for port in ports]


def firewall(*lines, stateful=True):
    return Filters(
        {
            "iptables-nft": dump.parse(
                "\n".join(["*filter", ":INPUT DROP", *[ANSWERS] * stateful, *lines, "COMMIT"]), "test"
            )
        }
    )


def host(*others, listeners=None, inside=None, api=None, **changes):
    container = replace(API, **api or {})
    found = Observed(
        INSTALLED,
        containers={one.name: one for one in (container, *others)},
        named={"api": {}},
        inside={"api": Inside(False, listeners or listening(8080), **inside or {})},
        networks={"bridge": Network(bridge="docker0"), "shop": Network(bridge="br-shop"), "lan": Network("macvlan")},
        host=HostNetwork([Listener("tcp", one.address, one.host_port) for one in container.bindings]),
        filters=Filters(),
    )
    return replace(found, **changes)


def moved(observed):
    """The host and its journal, once the owner's tasks have done as they were told."""
    request = to_host(*RISKS)
    record = Record().expecting(request, plan(observed, request, Record()), [])
    api = replace(observed.containers["api"], network_mode="host", networks=["host"], bindings=[])
    inside = {"api": replace(observed.inside["api"], shares_host_network=True)}
    return replace(observed, containers={"api": api}, inside=inside, named=record.things("containers")), record


def going_back(observed, record):
    record = replace(record, request=ORIGINAL)
    return plan(replace(observed, named=record.things("containers")), ORIGINAL, record)


@given(
    st.sets(st.sampled_from([8080, 9090, 9100]), min_size=1),
    st.dictionaries(st.sampled_from([8080, 9090, 443]), st.sampled_from(["0.0.0.0", "127.0.0.1", "192.0.2.1"])),
)
def test_each_port_that_becomes_reachable_is_named_and_needs_the_risk_and_the_move_goes_back(listens, published):
    bindings = [Binding("tcp", port, address, port) for port, address in published.items()]
    found = host(listeners=listening(*listens), api={"bindings": bindings})
    exposed = {port for port in {*listens, *published} if published.get(port) != "0.0.0.0"}
    first = plan(found, to_host(*RISKS), Record())
    assert {int(line[5:].partition("/")[0]) for line in first.gives_up if "becomes reachable" in line} == exposed
    assert (first.pending.recreate, first.returns["host_network"]) == (["api"], {"api": True})
    if exposed:
        with pytest.raises(Refusal, match="exposed_ports"):
            plan(found, to_host(), Record())
    else:
        assert plan(found, to_host(), Record()).operations

    there, record = moved(found)
    rest = plan(there, to_host(), record)
    assert (rest.operations, bool(rest.pending), rest.unmet) == ([], False, [])
    assert rest.gives_up == first.gives_up
    back = plan(there, ORIGINAL, record)
    assert (len(back.operations), back.pending.recreate, back.returns["host_network"]) == (1, ["api"], {"api": False})
    end = going_back(found, record)
    assert (end.operations, bool(end.pending), end.unmet, end.keeps_record) == ([], False, [], False)


DB = Container("db", "id2", False, networks=["shop"])


@pytest.mark.parametrize(
    ("observed", "cause"),
    [
        (host(api={"bindings": [PUBLIC._replace(host_port=80)]}), "80:80"),
        (host(listeners=listening(8080, 9090), host=HostNetwork(listening(9090, address="::"))), "9090/tcp.*ss -tulpn"),
        (host(listeners=listening(8080, address="172.17.0.2")), "172.17.0.2"),
        (host(listeners=listening(8080, 80)), "NET_BIND_SERVICE"),
        (host(filters=firewall()), "iptables-nft -P INPUT DROP"),
        (host(filters=firewall(":OUTPUT DROP", ALLOWS_API)), "8080/tcp.*-P OUTPUT DROP"),
        (host(DB, api={"networks": ["shop"]}), "shop.*db"),
        (host(replace(DB, links=["api"])), "db"),
        (host(DB, api={"links": ["db"]}), "db"),
        (host(replace(DB, network_mode="container:id1")), "db"),
        (host(api={"networks": ["lan"]}), "macvlan.* lan"),
        (host(api={"network_mode": "none"}), "none"),
        (host(api={"sysctls": ["net.core.somaxconn"]}), "net.core.somaxconn"),
        (host(api={"bindings": [PUBLIC._replace(host_port=0)]}), "routed"),
        (host(listeners=listening(8080, address="127.0.0.1")), "no port"),
        (host(remaps_users=True), "userns-remap"),
        (replace(host(), inside={}), "api is not running"),
        (Observed(INSTALLED, containers={"db": DB}), "'api'.* db"),
        (Observed(INSTALLED), "Docker is not running"),
        (Observed(ABSENT), "docker.service"),
    ],
)
def test_what_would_stop_working_is_refused_whatever_is_accepted(observed, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        plan(observed, to_host(*RISKS), Record())
    assert refusal.value.risk is None


CALLS = [Binding("udp", port, "0.0.0.0", port) for port in range(10000, 10101)]
JAIL = (":f2b-nginx -", "-A DOCKER-USER -j f2b-nginx", "-A f2b-nginx -j RETURN")
DUAL = {"bindings": [PUBLIC, PUBLIC._replace(address="::")]}
USERS_RULE = (":DOCKER-USER -", "-A FORWARD -j DOCKER-USER", "-A DOCKER-USER -s 203.0.113.9/32 -j DROP")


@pytest.mark.parametrize(
    ("observed", "risk", "loss"),
    [
        (host(filters=firewall("-A INPUT -s 203.0.113.9/32 -j DROP", ALLOWS_API)), "filtered_ports", "203.0.113.9"),
        (host(filters=firewall(ALLOWS_API, stateful=False)), "filtered_ports", "the connections that api opens"),
        (host(filters=firewall(ALLOWS_API), api={"bindings": [PUBLIC, *CALLS]}), "filtered_ports", "10000/udp"),
        (host(filters=firewall(ALLOWS_API, *USERS_RULE[:2], *JAIL)), "bypassed_rules", "-A DOCKER-USER -j f2b-nginx"),
        (host(filters=Filters(unread=["no nft"])), "filtered_ports", "cannot be read (no nft)"),
        (
            host(filters=firewall(":OUTPUT DROP", ALLOWS_API, "-A OUTPUT -m state --state ESTABLISHED -j ACCEPT")),
            "filtered_ports",
            "the connections that api opens",
        ),
        (host(filters=firewall(ALLOWS_API, *USERS_RULE)), "bypassed_rules", "-A DOCKER-USER -s 203.0.113.9/32"),
        (host(api=DUAL, host=HostNetwork(has_ipv6=True, has_global_ipv6=True)), "lost_ipv6", "over IPv6"),
        (
            host(
                listeners=listening(8080, address="::"), host=HostNetwork(has_ipv6=True), filters=firewall(ALLOWS_API)
            ),
            "exposed_ports",
            "published only on 0.0.0.0",
        ),
    ],
)
def test_a_judgement_call_needs_its_risk_and_is_listed(observed, risk, loss):
    with pytest.raises(Refusal) as refusal:
        plan(observed, to_host(*set(RISKS) - {risk}), Record())
    assert (refusal.value.risk, loss in str(refusal.value)) == (risk, True)
    assert loss in " ".join(plan(observed, to_host(*RISKS), Record()).gives_up)


def test_a_port_that_the_firewall_closes_needs_no_risk_and_is_listed():
    listeners = [*listening(8080, 9090), *listening(6060, address="127.0.0.1")]
    observed = host(listeners=listeners, inside={"capabilities": ["NET_RAW"]}, filters=firewall(ALLOWS_API))
    isolation, local, closed = plan(observed, to_host(), Record()).gives_up
    assert ("NET_RAW" in isolation, "6060/tcp" in local, "9090/tcp" in closed) == (True, True, True)


def test_two_containers_cannot_both_bring_one_port():
    found = host(replace(API, name="job", bindings=[]), listeners=listening(8080, 9090))
    found.inside["job"] = Inside(False, listening(9090))
    with pytest.raises(Refusal, match=r"9090/tcp.* job"):
        plan(found, to_host(*RISKS, containers=["api", "job"]), Record())


def test_one_that_its_owner_put_on_the_hosts_network_is_left_alone():
    result = plan(host(api={"network_mode": "host"}), to_host(), Record())
    assert (result.operations, bool(result.pending), result.returns["host_network"]) == ([], False, {})


def test_the_kernel_decides_and_not_what_docker_says():
    there, record = moved(host())
    elsewhere = replace(there, inside={"api": Inside(False, listening(8080))}, host=HostNetwork())
    assert plan(elsewhere, to_host(), record).pending.recreate == ["api"]
    assert "8080/tcp" in plan(replace(there, inside={"api": Inside(True)}), to_host(), record).unmet[0]
    assert "-P INPUT DROP" in plan(replace(there, filters=firewall()), to_host(), record).departures[0]


OTHER_PORT = {"id": "id9", "bindings": [PUBLIC._replace(host_port=9090)]}


@pytest.mark.parametrize("state", ["host", "original"])
@pytest.mark.parametrize("changes", [OTHER_PORT, {"id": "id9", "networks": ["shop"]}])
def test_one_that_its_owner_has_taken_off_the_hosts_network_is_done(changes, state):
    record = replace(moved(host())[1].with_findings({"recreated": {"api": "id2"}}), request=Request(state))
    result = plan(host(api=changes, listeners=listening(1), named=record.things("containers")), ORIGINAL, record)
    assert (bool(result.pending), result.unmet, result.keeps_record) == (False, [], False)
    assert (result.returns["host_network"], "api" in result.warnings[0]) == ({}, True)


def test_a_further_move_goes_back_to_what_the_owner_has_deployed_since():
    dummy, record = moved(host())
    redeployed = host(api={"id": "id9", "bindings": [PUBLIC._replace(address="127.0.0.1")]})
    record = record.expecting(to_host(*RISKS), plan(redeployed, to_host(*RISKS), record), [])
    record = record.with_findings({"recreated": {"api": "id9"}})
    assert (
        bool(going_back(redeployed, record).pending),
        bool(going_back(host(api={"id": "id9"}), record).pending),
    ) == (
        False,
        True,
    )


@pytest.mark.parametrize("ours", ["id1", ""], ids=["ended", "under way"])
def test_the_undo_is_done_only_with_the_same_networks_and_ports_and_a_listener(ours):
    record = moved(host())[1].with_findings({"recreated": {"api": ours}})
    for changes in ({"bindings": []}, {"bindings": [PUBLIC._replace(address="127.0.0.1")]}, {"networks": ["shop"]}):
        assert going_back(host(api=changes), record).pending.recreate == ["api"]
    stopped = replace(host(api={"running": False, "bindings": []}), inside={})
    for observed in (host(listeners=listening(1)), stopped, Observed(INSTALLED)):
        result = going_back(observed, record)
        assert (len(result.unmet), result.keeps_record) == (1, True)
    assert going_back(Observed(BROKEN), record).pending.restart == ["docker.service"]


def test_a_port_of_a_range_need_not_listen_again():
    during_a_call = [*listening(8080), Listener("udp", "0.0.0.0", 10000), Listener("udp", "0.0.0.0", 10004)]
    dummy, record = moved(host(api={"bindings": [PUBLIC, *CALLS]}, listeners=during_a_call))
    assert record.things("containers")["api"]["served"] == ["8080/tcp"]


def test_no_container_is_recreated_for_a_network_that_is_not_there():
    there, record = moved(host())
    with pytest.raises(Refusal, match="netfilter"):
        going_back(replace(there, has_bridge=False), record)
    assert going_back(expecting(replace(there, has_bridge=False), {"netfilter": ORIGINAL}), record).pending
    there, record = moved(host(api={"networks": ["shop"]}))
    with pytest.raises(Refusal, match="shop"):
        going_back(replace(there, networks={}), record)
    there, record = moved(host(api={"networks": ["shop"], "origin": Origin("shop")}))
    assert going_back(replace(there, networks={}), record).pending


def test_one_that_has_gone_is_pending_while_it_is_named_and_comes_back_confined():
    there, record = moved(host(api={"security_opts": ["no-new-privileges", "seccomp=unconfined"]}))
    gone = replace(there, containers={}, inside={})
    assert plan(gone, to_host(), record).pending.recreate == ["api"]
    assert describe(gone)["containers"]["api"]["security_opts"] == ["no-new-privileges"]
    assert not going_back(gone, record).pending


def test_an_unfinished_restore_is_not_reversed_by_naming_another_container():
    there, record = moved(host())
    with pytest.raises(Refusal, match=r"api.*state=original"):
        plan(there, to_host(containers=["job"]), replace(record, request=ORIGINAL))


def test_only_a_running_container_that_publishes_costs_time():
    containers = {"api": API, "db": DB, "job": replace(API, name="job", bindings=[])}
    fact = describe(Observed(INSTALLED, containers=containers))
    assert (fact["costs_time"], fact["published"], fact["summary"]) == (True, ["api"], "api published")
    others = (Observed(INSTALLED, containers={"db": DB}), Observed(ABSENT), Observed(INSTALLED))
    assert [describe(one)["costs_time"] for one in others] == [False, False, None]
    with pytest.raises(Refusal, match="container_network_containers=api"):
        plan(Observed(INSTALLED, containers=containers), Request("host"), Record())
