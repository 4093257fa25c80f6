"""What each switch would save, of the work that a watch has seen."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import costs
from plugins.module_utils._core.costs import Range, Service, Watch
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.forecasts import FORECASTS
from plugins.module_utils._switches.mitigations.observe import Observed as Mitigations
from plugins.module_utils._switches.mitigations.sysfs import classify
from plugins.module_utils._switches.network_path.options import FEATURES
from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._switches.seccomp.observe import Observed as Filters
from plugins.module_utils._system.boot.state import Boot
from plugins.module_utils._system.containers.model import Binding, Container
from tests.unit.plugins.module_utils.switches.audit import test_audit as audit
from tests.unit.plugins.module_utils.switches.container_forwarding import test_forwarding_planner as forwarding
from tests.unit.plugins.module_utils.switches.container_network import test_network_projects as projects
from tests.unit.plugins.module_utils.switches.firewall.model import Model as Firewall
from tests.unit.plugins.module_utils.switches.mitigations.test_mitigations_planner import INTEL
from tests.unit.plugins.module_utils.switches.network_path.test_path_planner import Model as Path

API = Service("unit", "api.service", 90, [8080], is_filtered=True)
KINDS = [one for name, one in vars(costs).items() if name.isupper() and isinstance(one, str)]
PRICES = dict.fromkeys(("legacy", "nft"), Range(1e-6, 2e-6))
SEEN = Watch(60, True, dict.fromkeys(KINDS, Range(10, 12)), [API], rule_price=PRICES)
BOTH = {"features": ["no_bridge_filter", "no_userland_proxy"]}


def prospects(switch, observed, watch=SEEN, **options):
    return FORECASTS[switch](observed, Request(SWITCHES[switch].fast_state, options), watch)


def blocklist(target="DROP"):
    listed = "".join(f"-A INPUT -s 10.0.0.{n}/32 -j {target}\n" for n in range(100))
    return Firewall(f"*filter\n:INPUT ACCEPT [0:0]\n:OWN - [0:0]\n{listed}-A OWN -j DROP\nCOMMIT\n").observe()


def reaching(observed, counts, watch=SEEN):
    (command,) = observed.live.iptables
    return replace(watch, reached={(command, "filter", "INPUT"): counts})


def mitigated(**texts):
    return Mitigations({name: classify(text) for name, text in texts.items()}, Boot("BLS", [], None), INTEL, None, [])


@pytest.mark.parametrize(
    ("target", "counts", "states"),
    [
        ("DROP", [500] * 100, ["nftables", "disabled"]),
        ("OWN", [500] * 100, ["disabled"]),
        ("DROP", [500] + [0] * 99, ["disabled"]),
    ],
)
def test_sets_save_time_only_for_rules_that_fold_and_that_packets_reach(target, counts, states):
    observed = blocklist(target)
    assert [one.request.state for one in prospects("netfilter", observed, reaching(observed, counts))] == states


def test_the_busy_project_moves_and_the_idle_container_stays():
    idle = Container("idle", "idle", True, networks=["bridge"], bindings=[Binding("tcp", 81, "0.0.0.0", 81)])
    watch = replace(SEEN, container_packets={"proxy": 9000, "app": 4000, "idle": 3})
    assert [one.request.options for one in prospects("container_network", projects.host(idle), watch)] == [
        {"projects": ["shop"]}
    ]
    (named,) = prospects("container_network", projects.host(idle), watch, containers=["idle"])
    assert sum(part.high for part in named.parts.values()) < 0.1


def test_a_move_behind_a_long_firewall_may_cost_more_than_it_saves():
    watch = replace(SEEN, container_packets={"proxy": 100_000}, loopback_price=Range(0.001, 0.002))
    (move,) = prospects("container_network", projects.host(), watch)
    assert sum(part.low for part in move.parts.values()) < 0


def test_the_proxy_needs_no_samples_and_is_offered_with_the_filter_only_if_both_matter():
    def found(percent):
        watch = replace(SEEN, is_sampled=False, programs={"docker-proxy": percent})
        every = prospects("container_forwarding", forwarding.host(), watch, **BOTH)
        return {" ".join(one.request.names("features")): one.parts for one in every}

    low, high = found(40)["no_userland_proxy"][costs.PROXY]
    assert 30 < low < 40 < high < 50
    assert (len(found(40)), len(found(0.1))) == (3, 2)


@pytest.mark.parametrize(
    ("switch", "observed"), [("syscall_audit", audit.host_with(audit.WATCH)), ("seccomp", Filters([], {}, False))]
)
def test_the_cost_of_system_calls_has_a_floor_only_with_samples_and_names_the_service(switch, observed):
    (sampled,), (counted,) = (prospects(switch, observed, replace(SEEN, is_sampled=one)) for one in (True, False))
    assert (sampled.has_floor, counted.has_floor, counted.has_ceiling) == (True, False, True)
    assert sampled.request.options == counted.request.options == {"services": ["api.service"]}


def test_what_is_off_already_saves_nothing():
    assert prospects("syscall_audit", audit.host_with(audit.NEVER)) == []
    assert prospects("seccomp", Filters([], {}, False), replace(SEEN, services=[replace(API, is_filtered=False)])) == []
    assert prospects("cpu_mitigations", mitigated(spectre_v2="Vulnerable")) == []


def test_what_slows_the_services_own_code_has_no_ceiling():
    (isolated,) = prospects("cpu_mitigations", mitigated(meltdown="Mitigation: PTI"))
    (tied,) = prospects("seccomp", Filters([], {}, False, tied_to_store_bypass=True))
    (thunks,) = prospects("cpu_mitigations", mitigated(spectre_v2="Mitigation: Retpolines; IBPB: conditional"))
    assert (isolated.has_ceiling, tied.has_ceiling, thunks.has_ceiling) == (False, False, True)
    assert thunks.parts[costs.THUNKS] == (10, SEEN.kernel_percent)


PERCENTS = st.floats(0, 100)
RANGES = st.tuples(PERCENTS, PERCENTS).map(lambda ends: Range(*sorted(ends)))


@given(st.fixed_dictionaries(dict.fromkeys(KINDS, RANGES)), PERCENTS, PERCENTS, RANGES, st.booleans())
def test_no_range_is_upside_down_and_each_missing_end_has_a_reason(shares, kernel, program, price, is_sampled):
    programs, rules = dict.fromkeys(("docker-proxy", "auditd"), program), blocklist()
    watch = Watch(kernel, is_sampled, shares, [API], programs, 900, {"app": 50}, {}, PRICES, price, 0.5)
    found = [
        prospects("netfilter", rules, reaching(rules, [5] * 100, watch)),
        prospects("container_network", projects.host(), watch),
        prospects("container_forwarding", forwarding.host(), watch, **BOTH),
        prospects("syscall_audit", audit.host_with(), watch),
        prospects("seccomp", Filters([], {}, False), watch),
        prospects("cpu_mitigations", mitigated(meltdown="Mitigation: PTI"), watch),
        prospects("network_path", Path().observed, watch, features=list(FEATURES)),
    ]
    assert [bool(its) for its in found] == [True] * len(FORECASTS)
    for one in (one for its in found for one in its):
        assert all(low <= high for low, high in one.parts.values())
        assert one.doubt or (one.has_floor and one.has_ceiling)
