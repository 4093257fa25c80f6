from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.container_network.facts import stacks
from plugins.module_utils._switches.container_network.observe import Observed
from plugins.module_utils._switches.container_network.planner import plan
from plugins.module_utils._system.containers import compose_parser, kinship
from plugins.module_utils._system.containers.model import Binding, Container, Network, Origin
from plugins.module_utils._system.containers.sockets import HostNetwork, Inside
from plugins.module_utils._system.netfilter import dump
from plugins.module_utils._system.netfilter.filters import Filters
from plugins.module_utils._system.network.guard import Guard
from plugins.module_utils._system.network.socket_parser import Listener
from tests.unit.plugins.module_utils.system.docker_states import INSTALLED

MOVE = Request("host", {"projects": ["Shop"]})
PUBLIC = Binding("tcp", 8080, "0.0.0.0", 8080)
GUARD = Guard("container_network", True)


def service(name, *networks, needs=None, **changes):
    origin = Origin("shop", name, ["/srv/compose.yaml"], needs or {})
    found = Container(name, name, True, networks=list(networks or ["back"]), origin=origin, own_names=[name])
    return replace(found, **changes)


PROXY, APP, DB = service("proxy", "front", bindings=[PUBLIC]), service("app", "front", "back"), service("db")


def host(*others, ports=None, age=1000, **changes):
    containers = {one.name: one for one in (PROXY, APP, DB, *others)}
    ports = {"proxy": [8080], "app": [3000], "db": [5432], **(ports or {})}
    inside = {
        name: Inside(one.network_mode == "host", [Listener("tcp", "0.0.0.0", x) for x in ports.get(name, [])], [], age)
        for name, one in containers.items()
        if one.running
    }
    moving = kinship.select(MOVE, list(containers.values()), {}, "bridge").moving
    found = Observed(
        INSTALLED,
        containers,
        {name: {} for name in moving},
        {name: one for name, one in inside.items() if name in moving or containers[name].is_overridden},
        {"front": Network(bridge="br-front"), "back": Network(bridge="br-back")},
        filters=Filters(),
        guard=replace(GUARD, files={GUARD.rules_file: None, GUARD.unit_file: None}),
    )
    return replace(found, **changes)


def closed(result):
    texts = [one.after for one in result.operations if isinstance(one, SetFile) and one.path == GUARD.rules_file]
    return {
        int(port) for text in texts for part in text.split("dport { ")[1:] for port in part.split(" }")[0].split(",")
    }


def test_each_container_gets_the_names_that_it_could_resolve_and_no_others():
    result = plan(host(service("db", added_names=["app"])), MOVE, Record())
    names = {name: [one.partition(":")[0] for one in its] for name, its in result.returns["extra_hosts"].items()}
    assert names == {"proxy": ["app", "proxy"], "app": ["app", "db", "proxy"], "db": ["db"]}


@given(st.sets(st.integers(1024, 65535).filter(lambda port: port not in (3000, 8080)), max_size=4))
def test_every_private_port_is_closed_without_any_risk_and_is_named(ports):
    result = plan(host(ports={"db": ports}), MOVE, Record())
    assert (closed(result), result.exposes) == ({3000, *ports}, [])
    assert sum("stays closed" in one for one in result.gives_up) == len(ports) + 1


@pytest.mark.parametrize(("age", "expected"), [(5, {3000, 5432}), (1000, {3000})])
def test_a_port_that_a_young_container_declares_is_closed_before_it_opens(age, expected):
    starting = service("db", declared_ports=["5432/tcp", "80/tcp", "8080/tcp", "9100/tcp"])
    observed = host(starting, ports={"db": []}, age=age, host=HostNetwork([Listener("tcp", "::", 9100)]))
    assert closed(plan(observed, MOVE, Record())) == expected


def test_what_gains_nothing_is_left_alone_and_only_a_job_follows_in_the_override():
    others = [
        service("migrate", running=False),
        service("adminer", running=False, declared_ports=["8081/tcp"]),
        service("backup", "none", network_mode="none"),
        service("watcher", "own"),
    ]
    result = plan(host(*others), MOVE, Record())
    assert (sorted(result.pending.recreate), len(result.warnings)) == (["app", "db", "proxy"], 4)
    services = result.returns["compose_overrides"]["shop"]
    assert (sorted(services), services["migrate"]["extra_hosts"]) == (
        ["app", "db", "migrate", "proxy"],
        ["app:127.0.0.1", "db:127.0.0.1"],
    )


def test_all_obstacles_and_risks_come_in_one_message_with_their_lines():
    text = "services:\n  proxy:\n    ports: [80:8080]\n  app:\n    image: app\n    sysctls: {}\n"
    no_loopback = Filters(
        {"iptables-nft": dump.parse("*filter\n-A INPUT -i lo -p tcp --dport 3000 -j DROP\nCOMMIT", "")}
    )
    observed = host(
        replace(PROXY, bindings=[PUBLIC._replace(host_port=80)], named_addresses={"172.18.0.9"}),
        replace(APP, sysctls=["net.core.x"]),
        replace(DB, addresses={"back": ["172.18.0.9"]}, is_routed_by_port_list=True),
        service("cache", running=False),
        service("worker", needs={"cache": "service_started"}),
        Container("stranger", "id", True, networks=["front"]),
        sources={"/srv/compose.yaml": text},
        resolving={"proxy": ["/etc/nginx/nginx.conf:7"]},
        filters=no_loopback,
        guard=replace(GUARD, has_nft=False),
    )
    with pytest.raises(Refusal) as refusal:
        plan(observed, MOVE, Record())
    expected = ["80:80 (/srv/compose.yaml:3)", "net.core.x (/srv/compose.yaml:6)", "172.18.0.9", "Traefik", "loopback"]
    expected += ["cache is not running", "front with stranger", "nginx.conf:7", "add exposed_ports"]
    assert ([one for one in expected if one not in str(refusal.value)], refusal.value.risk) == ([], None)


def test_a_project_that_does_not_exist_is_refused_with_those_that_do():
    with pytest.raises(Refusal, match=r"'shpo'.* shop"):
        plan(host(), Request("host", {"projects": ["shpo"]}), Record())


def test_a_host_that_has_only_the_override_gets_the_rule_and_keeps_it_until_the_override_goes():
    def deployed(one):
        return replace(one, network_mode="host", bindings=[], origin=replace(one.origin, published=one.bindings))

    observed = host(*map(deployed, (PROXY, APP, DB)))
    first = plan(observed, MOVE, Record())
    assert (closed(first), bool(first.pending)) == ({3000, 5432}, False)
    back = plan(observed, Request("original"), Record().expecting(MOVE, first, []))
    assert (back.operations, "Deploy without" in back.unmet[0]) == ([], True)


def test_inspect_names_a_project_a_network_or_a_container():
    lone = Container("lone", "1", True, networks=["bridge"], bindings=[PUBLIC])
    gate = Container("gate", "2", True, networks=["back"], bindings=[PUBLIC])
    assert stacks(host(lone, gate)) == [("projects", "shop"), ("containers", "lone"), ("networks", "back")]


@given(st.data(), st.integers(1, 7))
def test_a_container_starts_after_all_that_it_depends_on(data, count):
    names = data.draw(st.permutations([f"s{number}" for number in range(count)]))
    needs = {
        name: data.draw(st.sets(st.sampled_from(names[:place]))) if place else () for place, name in enumerate(names)
    }
    containers = [service(name, needs=dict.fromkeys(needs[name], "")) for name in sorted(names)]
    (family,) = kinship.families(containers, "bridge")
    order = [one.name for one in family]
    assert sorted(order) == sorted(names)
    assert all(order.index(other) < order.index(name) for name in names for other in needs[name])


def test_strangers_are_families_of_their_own_and_the_public_one_comes_last():
    lone = Container("lone", "1", True, networks=["bridge"])
    found = kinship.families([replace(PROXY, created="1"), lone, replace(APP, created="2")], "bridge")
    assert [[one.name for one in family] for family in found] == [["lone"], ["app", "proxy"]]


@given(
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["  ", "    "]),
    st.sampled_from(["", '"']),
    st.text("ab: #-", max_size=9),
)
def test_the_line_of_a_key_is_found_however_the_file_is_saved(end, indent, quote, comment):
    lines = [
        "\ufeffservices:",
        f"{indent}db:",
        f"{indent * 2}ports: []",
        f"#{comment}",
        f"{indent}{quote}app{quote}: # x",
    ]
    text = end.join([*lines, f"{indent * 2}environment:", f"{indent * 3}ports: 1", f"{indent * 2}ports:"])
    assert [compose_parser.line_of(text, "services", "app", key) for key in ("ports", "links")] == [8, None]


@given(st.text(), st.lists(st.tuples(st.sampled_from(["0.0.0.0", "::", "127.0.0.1"]), st.integers(1, 65535))))
def test_the_label_of_published_ports_is_read_back_and_no_other_text_passes_for_an_address(noise, ports):
    bindings = [Binding("tcp", port, address, port) for address, port in ports]
    (label,) = compose_parser.published_label(bindings).values()
    labels = {"com.docker.compose.project": "shop", compose_parser.PUBLISHED: f"{label} 1.2:1:1/tcp {noise}"}
    assert compose_parser.origin_in(labels).published == bindings
