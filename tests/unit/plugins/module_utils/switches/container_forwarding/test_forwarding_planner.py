import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request, Run, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.container_forwarding.bridges import Bridge, SetFilter
from plugins.module_utils._switches.container_forwarding.facts import describe
from plugins.module_utils._switches.container_forwarding.observe import DROP_IN, Observed
from plugins.module_utils._switches.container_forwarding.planner import plan
from plugins.module_utils._system.containers.model import Binding, Container, Live, Network
from plugins.module_utils._system.netfilter import dump
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.network.guard import Guard
from tests.unit.plugins.module_utils.system.docker_states import ABSENT, INSTALLED

FILTER, PROXY = "no_bridge_filter", "no_userland_proxy"
LOCAL, PUBLIC = Binding("tcp", 3000, "127.0.0.1", 3000), Binding("tcp", 3000, "0.0.0.0", 3000)
SHOP = Network(bridge="br-0123456789ab", subnets=("172.18.0.0/16",))
ORIGINAL = Request("original")
EMPTY = Guard("container_forwarding", True)


def direct(*features, accept=()):
    return Request("direct", {"features": list(features), "accept": list(accept)})


def container(name, *bindings, network="shop"):
    return Container(name, name, True, restart_policy="always", networks=[network], bindings=list(bindings))


def rules(*lines, table="filter"):
    return Filters({"iptables-nft": dump.parse("\n".join([f"*{table}", *lines, "COMMIT"]), "test")})


def host(*containers, version=(26, 1), text=None, **changes):
    live = Live("builtin", False, list(containers or [container("app", LOCAL), container("db")]))
    found = Observed(
        replace(INSTALLED, version=version, live=live, text=text, identity="0"),
        filtering={"ip": True, "ip6": True},
        bridges={SHOP.bridge: Bridge(has_ports=True)},
        networks={"shop": SHOP},
        proxies=[0],
        guard=replace(EMPTY, files={EMPTY.rules_file: None, EMPTY.unit_file: None}),
        filters=Filters(),
    )
    return replace(found, **changes)


class Model:
    """A host that performs operations, with a Docker that restarts as moby's source says."""

    def __init__(self, observed):
        self.now, self.record = observed, Record()

    def converge(self, request):
        for dummy in range(4):
            planned = plan(self.now, request, self.record)
            if planned.operations or self.record.exists:
                self.record = self.record.expecting(request, planned, [])
            for operation in planned.operations:
                self._perform(operation)
            assert plan(self.now, request, self.record).operations == []
            if not planned.pending:
                return planned
            self._restart()
        raise AssertionError("It does not arrive.")

    def _perform(self, operation):
        now, guard = self.now, self.now.guard
        if isinstance(operation, SetFilter):
            now = replace(now, filtering={**now.filtering, operation.family: operation.after == "1"})
        elif isinstance(operation, SetFile) and operation.path in guard.files:
            guard = replace(guard, files={**guard.files, operation.path: operation.after})
        elif isinstance(operation, SetFile) and operation.path == DROP_IN:
            now = replace(now, drop_in=operation.after)
        elif isinstance(operation, SetFile):
            now = replace(now, daemon=replace(now.daemon, text=operation.after))
        elif operation.argv[0] == "tee":
            now = self._routing(False)
        else:
            labels = set((guard.files[guard.rules_file] or "").split('"')[1::2])
            effects = {
                "-f": {"loaded": labels},
                "delete": {"loaded": None},
                "enable": {"is_enabled": True, "runs": True, "is_steady": True},
                "disable": {"is_enabled": False},
                "stop": {"runs": False, "is_steady": False},
            }
            guard = replace(guard, **effects.get(operation.argv[1], {}))
        self.now = replace(now, guard=guard)
        assert guard.loaded or not self.now.bridges[SHOP.bridge].routes_localnet, "loopback is open to containers"

    def _routing(self, is_on):
        return replace(self.now, bridges={SHOP.bridge: Bridge(True, False, is_on)})

    def _restart(self):
        daemon = replace(self.now.daemon, identity=self.now.daemon.identity + "+")
        has_proxy = daemon.setting("userland-proxy", True)
        self.now = replace(self.now if has_proxy else self._routing(True), daemon=daemon, proxies=[0] * has_proxy)
        if not has_proxy and daemon.version >= (27, 4):
            self.now = replace(self.now, filtering={**self.now.filtering, "ip": True})


@given(
    st.sampled_from([(24, 0), (26, 1), (27, 3), (27, 4), (28, 5), (29, 0)]),
    st.booleans(),
    st.sampled_from([None, '{"debug": true}\r\n', '{"userland-proxy": true}']),
    st.lists(st.sampled_from([[FILTER], [PROXY], [FILTER, PROXY]]), min_size=1, max_size=4),
)
def test_any_row_of_requests_arrives_and_goes_back_to_the_host_as_found(version, is_filtered, text, requests):
    found = host(version=version, text=text, filtering={"ip": is_filtered, "ip6": True})
    model = Model(found)
    for features in requests:
        if len(features) == 2 and version >= (27, 4) and is_filtered:
            with pytest.raises(Refusal, match="hotpath_steps"):
                model.converge(direct(*features))
            continue
        model.converge(direct(*features))
        is_forced = PROXY in features and version >= (27, 4)
        assert model.now.filtering["ip"] == (is_forced or (is_filtered and FILTER not in features))
        assert bool(model.now.proxies) == (PROXY not in features)
    model.converge(ORIGINAL)
    assert replace(model.now, daemon=replace(model.now.daemon, identity="0")) == found


@pytest.mark.parametrize(
    ("observed", "cause"),
    [
        (host(networks={"shop": replace(SHOP, separates=True)}), "icc=false.* shop"),
        (host(text='{"icc": false}'), "icc=false"),
        (host(bridges={"cni0": Bridge(has_ports=True)}), "cni0"),
        (host(bridges={SHOP.bridge: Bridge(insists=True)}), "nf_call_iptables"),
        (host(filters=rules(":FORWARD DROP")), "-P FORWARD DROP"),
        (host(filters=rules("-A FORWARD -s 172.18.7.7/32 -j DROP")), "172.18.7.7"),
        (host(filters=rules("-A PREROUTING -s 172.16.0.0/12 -p udp -j DROP", table="raw")), "-t raw"),
        (host(filters=rules("-A FORWARD -o eth0 -m physdev --physdev-in veth1 -j DROP")), "physdev"),
        (host(filters=rules("-A PREROUTING -d 192.0.2.9/32 -j DNAT --to 172.18.0.2", table="nat")), "DNAT"),
        (host(filters=rules("-A FORWARD -p tcp ! --tcp-flags SYN,ACK SYN -m state --state NEW -j DROP")), "NEW"),
        (host(filters=rules("-A FORWARD -m state --state INVALID -j DROP"), picks_up=False), "INVALID"),
        (host(filters=Filters(unread=["no nft"])), "cannot be read"),
        (host(container("app", PUBLIC), container("db"), text='{"userland-proxy": false}'), "db to port 3000 of app"),
        (host(version=(27, 4), text='{"userland-proxy": false}'), "this version"),
        (Observed(INSTALLED), "Docker is not running"),
        (Observed(ABSENT), "docker.service"),
    ],
)
def test_the_filter_stays_where_anything_needs_it(observed, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        plan(observed, direct(FILTER), Record())
    assert refusal.value.risk is None


@pytest.mark.parametrize(
    "rule",
    [
        "-A FORWARD -s 203.0.113.0/24 -j DROP",
        "-A FORWARD -i eth0 -j DROP",
        "-A FORWARD ! -s 172.16.0.0/12 -j DROP",
        "-A FORWARD -m state --state INVALID -j DROP",
        "-A FORWARD -j f2b-web",
    ],
)
def test_a_rule_for_other_packets_is_no_obstacle(rule):
    assert plan(host(filters=rules(":f2b-web -", rule)), direct(FILTER), Record()).can_flip


APART = [container("app", PUBLIC), container("job", network="other")]
NETWORKS = {"shop": SHOP, "other": Network(bridge="br-other")}


@pytest.mark.parametrize(
    ("observed", "risk"),
    [
        (host(container("app", PUBLIC._replace(address="::")), has_global_ipv6=True), "lost_ipv6"),
        (host(container("app", PUBLIC._replace(address="::")), has_global_ipv6=False), None),
        (host(container("app", LOCAL._replace(address="::1"))), "lost_ipv6"),
        (host(*APART, networks=NETWORKS, version=(28, 5)), "lost_hairpin"),
        (host(*APART, networks=NETWORKS, version=(29, 0)), None),
        (host(container("app", PUBLIC), container("db"), version=(27, 3), filtering={}), "lost_hairpin"),
        (host(container("app", PUBLIC), container("db"), version=(27, 4), filtering={}), None),
        (host(filters=rules("-A OUTPUT -p tcp --dport 3000 -m owner ! --uid-owner 33 -j REJECT")), "bypassed_rules"),
        (host(replace(container("app", LOCAL), restart_policy="no")), "stopped_containers"),
    ],
)
def test_whoever_needs_the_proxy_is_a_risk(observed, risk):
    if risk:
        with pytest.raises(Refusal) as refusal:
            plan(observed, direct(PROXY), Record())
        assert refusal.value.risk == risk
    assert plan(observed, direct(PROXY, accept=[risk or ""]), Record()).pending.restart == ["docker.service"]


def test_a_docker_that_would_turn_the_filter_on_for_the_bridges_of_others_is_refused():
    observed = host(version=(28, 5), filtering={}, bridges={"br0": Bridge(has_ports=True)})
    with pytest.raises(Refusal, match="br0"):
        plan(observed, direct(PROXY), Record())


def test_a_damaged_daemon_json_does_not_keep_the_filter_from_returning():
    model = Model(host())
    model.converge(direct(FILTER, PROXY))
    back = plan(replace(model.now, daemon=replace(model.now.daemon, text="{")), ORIGINAL, model.record)
    assert ([one.after for one in back.live], "not valid JSON" in back.unmet[0]) == (["1"], True)
    assert not any(isinstance(one, Run) and one.argv[0] == "nft" for one in back.operations)


def test_features_are_read_as_people_type_them():
    assert plan(host(), direct(" No_Bridge_Filter", ""), Record()) == plan(host(), direct(FILTER), Record())
    for features in (["no_proxy"], []):
        with pytest.raises(Refusal, match="not a feature"):
            plan(host(), direct(*features), Record())


@pytest.mark.parametrize(
    ("observed", "promising"),
    [
        (host(), [FILTER, PROXY]),
        (host(container("app", PUBLIC)), []),
        (host(container("app", PUBLIC), proxies=[4]), [PROXY]),
        (host(filtering={}, proxies=[]), []),
        (host(*APART, networks=NETWORKS), []),
    ],
)
def test_a_feature_is_promising_only_where_it_applies(observed, promising):
    fact = json.loads(json.dumps(describe(observed)))
    assert (fact["promising"], fact["costs_time"]) == (promising, bool(promising))
