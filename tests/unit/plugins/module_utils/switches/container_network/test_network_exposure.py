"""What a move would bypass, open or stop resolving, through the planner."""

import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.container_network.planner import plan
from plugins.module_utils._system.containers.model import Network
from plugins.module_utils._system.netfilter import dump, filters, jails, rule_parser
from plugins.module_utils._system.netfilter.filters import Filters
from tests.support import paths
from tests.unit.plugins.module_utils.switches.container_network.test_network_planner import (
    ALLOWS_API,
    ANSWERS,
    ORIGINAL,
    PUBLIC,
    RISKS,
    firewall,
    host,
    listening,
    moved,
    to_host,
)

CASES = paths.CASES / "container_network"
PLACED = {"addresses": {"bridge": ["172.17.0.2"]}}
# With the rules of Docker 26, and those that 28 adds to the raw table.
DOCKERS = {
    "raw": [
        "PREROUTING -d 172.17.0.2/32 ! -i docker0 -j DROP",
        "PREROUTING -d 172.18.0.2/32 ! -i br-0123456789ab -j DROP",
        "PREROUTING -d 127.0.0.1/32 ! -i lo -p tcp -m tcp --dport 5432 -j DROP",
    ],
    "nat": [
        "PREROUTING -m addrtype --dst-type LOCAL -j DOCKER",
        "POSTROUTING -s 172.17.0.0/16 ! -o docker0 -j MASQUERADE",
        "DOCKER ! -i docker0 -p tcp -m tcp --dport 8080 -j DNAT --to-destination 172.17.0.2:8080",
    ],
    "filter": [
        "FORWARD -j DOCKER-USER",
        "FORWARD -j DOCKER-ISOLATION",
        "FORWARD -o docker0 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
        "FORWARD -o docker0 -j DOCKER",
        "FORWARD -i docker0 ! -o docker0 -j ACCEPT",
        "FORWARD -j REJECT",
        "DOCKER-ISOLATION -j DROP",
        "DOCKER -d 172.17.0.2/32 ! -i docker0 -o docker0 -p tcp -m tcp --dport 8080 -j ACCEPT",
        "DOCKER-USER -j RETURN",
    ],
}


def beside_docker(table="filter", *rules):
    lines = []
    for name in {*DOCKERS, table}:
        own = [*(rules if name == table else ()), *DOCKERS.get(name, [])]
        chains = {rule.split()[0] for rule in own} - {"PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"}
        lines += [f"*{name}", *[":FORWARD DROP"] * (name == "filter"), *(f":{chain} -" for chain in chains)]
        lines += [*(f"-A {rule}" for rule in own), "COMMIT"]
    return Filters({"iptables-nft": dump.parse("\n".join(lines), "test")}, interfaces=["eth0"])


def native_tables(case):
    tables = {}
    for item in json.loads((CASES / f"{case}.json").read_text())["nftables"][1:]:
        ((kind, thing),) = item.items()
        tables.setdefault(thing["name" if kind == "table" else "table"], []).append(item)
    return tables


def bypassed(found, **changes):
    """The refusal's words, or none."""
    try:
        plan(host(filters=found, api=PLACED, **changes), to_host(*set(RISKS) - {"bypassed_rules"}), Record())
    except Refusal as refusal:
        message, risk = str(refusal), refusal.risk
    else:
        return ""
    assert risk == "bypassed_rules"
    return message


@pytest.mark.parametrize(
    ("table", "rules"),
    [
        ("mangle", ["FORWARD -s 192.0.2.2/32 -i eth0 -j DROP"]),
        ("security", ["FORWARD -i docker0 -p udp -m udp --dport 53 -j DROP"]),
        ("raw", ["PREROUTING -d 169.254.169.254/32 -j DROP"]),
        ("mangle", ["POSTROUTING -s 172.16.0.0/12 -d 10.0.0.0/8 -j DROP"]),
        ("mangle", ["POSTROUTING -s 203.0.113.9/32 -o docker0 -j DROP"]),
        ("mangle", ["PREROUTING -i docker0 -j MARK --set-xmark 0x7/0xffffffff"]),
        ("nat", ["PREROUTING -i docker0 -p tcp -m tcp --dport 80 -j REDIRECT --to-ports 3128"]),
        ("nat", ["POSTROUTING -s 172.17.0.0/16 -j SNAT --to-source 192.0.2.9"]),
        ("filter", ["INPUT -i docker+ -p tcp -m tcp --dport 22 -j DROP"]),
        ("filter", ["OUTPUT -d 172.17.0.2/32 -m owner ! --uid-owner 0 -j REJECT"]),
        ("filter", ["DOCKER-USER -j office", "office ! -s 203.0.113.0/24 -j DROP"]),
        ("filter", ["DOCKER-USER -m conntrack --ctstate DNAT -j DROP"]),
        ("filter", ["DOCKER-USER -m conntrack --ctstate ESTABLISHED -m connbytes --connbytes 99999 -j DROP"]),
        ("filter", ["INPUT -s 10.0.0.1/32 -j own", "INPUT -i docker0 -j own", "own -p udp -j DROP"]),
    ],
)
def test_an_iptables_rule_that_would_no_longer_apply_is_named(table, rules):
    assert f"-A {rules[-1]}" in bypassed(beside_docker(table, *rules))


@pytest.mark.parametrize(
    ("table", "rules"),
    [
        ("filter", []),
        ("raw", ["PREROUTING -s 203.0.113.9/32 -j DROP", "PREROUTING -p udp -j CT --notrack"]),
        ("mangle", ["PREROUTING -m conntrack --ctstate INVALID -j DROP", "PREROUTING -j CONNMARK --restore-mark"]),
        ("mangle", ["POSTROUTING -o eth0 -p tcp -m tcp --dport 25 -j DROP"]),
        ("nat", ["PREROUTING -i eth0 -p tcp -m tcp --dport 80 -j REDIRECT --to-ports 8000"]),
        ("filter", ["DOCKER-USER -i br-other -j DROP", "DOCKER-USER -i eth0 -s 10.0.0.1/32 -d 172.18.0.2/32 -j DROP"]),
        ("filter", ["INPUT -p tcp -m tcp --dport 23 -j DROP", "OUTPUT -p tcp -m tcp --dport 25 -j DROP"]),
    ],
)
def test_dockers_own_rules_and_those_that_still_apply_or_never_did_need_no_risk(table, rules):
    assert bypassed(beside_docker(table, *rules)) == ""


@pytest.mark.parametrize(("name", "listing"), native_tables("restrictions").items())
def test_a_native_rule_is_named_if_it_would_no_longer_apply(name, listing):
    message = bypassed(replace(beside_docker(), native=[listing]))
    assert name in message if name.startswith("bypassed") else message == ""


def test_the_table_of_dockers_nftables_back_end_is_not_the_owners():
    assert bypassed(Filters(native=list(native_tables("docker-nftables-backend").values()))) == ""


def test_without_dockers_rules_the_forward_policy_is_the_owners():
    rules = "*filter\n:FORWARD DROP\n-A FORWARD -s 203.0.113.0/24 -j ACCEPT\nCOMMIT"
    assert "-P FORWARD DROP" in bypassed(Filters({"iptables-nft": dump.parse(rules, "test")}))


def printed_jail(name, start):
    return repr(["multi-set", name, "action", "any", [["actionstart", start], ["actionstop", "-D FORWARD"]]])


@pytest.mark.parametrize(
    ("start", "is_bypassed"),
    [
        ("for proto in $(echo 'tcp'); do\n<iptables> -I DOCKER-USER -j f2b-shop\ndone", True),
        ("nft -- add chain inet f2b-table f2b-chain \\{ type filter hook forward priority -1 \\; \\}", True),
        ("<iptables> -I office -j f2b-shop", True),
        ("<iptables> -I INPUT -j f2b-shop", False),
    ],
)
def test_a_jail_counts_before_its_first_ban(start, is_bypassed):
    found = beside_docker("filter", "DOCKER-USER -j office", "office -j RETURN")
    assert ("jail shop" in bypassed(found, jails=jails.parse(printed_jail("shop", start)))) == is_bypassed


@given(st.text(), st.text())
def test_a_jails_chain_is_found_among_any_text(before, after):
    (words,) = jails.parse(printed_jail("shop", f"{before} -I DOCKER-USER {after}")).values()
    assert "DOCKER-USER" in words


@pytest.mark.parametrize("sealed", [Network(is_internal=True), Network(masquerades=False)])
def test_a_container_without_a_way_out_gets_one_only_once_that_is_accepted(sealed):
    networks = {"sealed": sealed, "bridge": Network()}
    cut_off = host(api={"networks": ["sealed"]}, networks=networks)
    with pytest.raises(Refusal, match=r"sealed.*bypassed_rules"):
        plan(cut_off, to_host(), Record())
    accepted = plan(cut_off, to_host("bypassed_rules"), Record())
    assert all("sealed" in " ".join(lines) for lines in (accepted.gives_up, accepted.warnings))
    assert plan(host(api={"networks": ["sealed", "bridge"]}, networks=networks), to_host(), Record()).operations


def test_a_port_on_loopback_counts_before_it_listens():
    debugger = PUBLIC._replace(port=9229, host_port=9229, address="127.0.0.1")
    with pytest.raises(Refusal, match=r"9229/tcp.*127\.0\.0\.1.*exposed_ports"):
        plan(host(api={"bindings": [PUBLIC, debugger]}), to_host(), Record())


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (":INPUT ACCEPT", "9090/tcp.*boot.*exposed_ports"),
        (f":INPUT DROP\n{ANSWERS}", r"8080/tcp.*rules.v4\) -P INPUT DROP.*filtered_ports"),
        (f":INPUT DROP\n{ANSWERS}\n-A INPUT --protocol tcp --destination-port 8080 --jump ACCEPT", None),
    ],
)
def test_the_rules_that_the_next_boot_loads_count_too(saved, cause):
    files = {"/etc/iptables/rules.v4": f"*filter\n{saved}\nCOMMIT\n"}
    fake, live = SimpleNamespace(read=files.get, attempt=lambda _: SimpleNamespace(status=0)), firewall(ALLOWS_API)
    found = host(listeners=listening(8080, 9090), filters=live, boot_filters=filters.at_next_boot(fake, live))
    with pytest.raises(Refusal, match=cause) if cause else contextlib.nullcontext():
        assert plan(found, to_host(), Record()).operations


def test_its_own_names_go_with_it_and_the_move_is_not_done_without_them():
    found = host(api={"own_names": ["api", "hub", "shop"], "added_names": ["hub"]})
    wanted = {"api": ["api:127.0.0.1", "shop:127.0.0.1"]}
    assert plan(found, to_host(), Record()).returns["extra_hosts"] == wanted
    there, record = moved(found)
    nameless = plan(there, to_host(), record)
    assert (nameless.pending.recreate, nameless.returns["extra_hosts"]) == (["api"], wanted)
    assert "api:127.0.0.1, shop:127.0.0.1" in nameless.warnings[0]
    there.containers["api"] = replace(there.containers["api"], added_names=["hub", "api", "shop"])
    assert not plan(there, to_host(), record).pending
    assert plan(there, ORIGINAL, record).returns["extra_hosts"] == {}


def test_a_comment_with_a_line_break_is_read():
    printed = '*filter\n:INPUT ACCEPT [0:0]\n-A INPUT -m comment --comment "two\nlines" -j DROP\nCOMMIT\n'
    files = {"/proc/net/ip_tables_names": "filter\n", "/proc/modules": ""}
    fake = SimpleNamespace(
        read=lambda path: "" if path.endswith("builtin") else files.get(path),
        exists=files.__contains__,
        has=lambda _: True,
        run=lambda _: printed,
    )
    with pytest.raises(Refusal, match="two lines"):
        plan(host(filters=filters.observe(fake)), to_host(*RISKS), Record())


@given(st.one_of(st.text(min_size=1).filter(str.isprintable), st.sampled_from(["-j", "-g", "!", "a -j ACCEPT"])))
def test_no_comment_is_taken_for_a_part_of_its_rule(comment):
    escaped = comment.replace("\\", "\\\\").replace('"', '\\"')
    spelled = comment if comment in ("-j", "-g") else f'"{escaped}"'
    text = f"! -s 192.0.2.1/32 -m comment --comment {spelled} -j REJECT --reject-with tcp-reset"
    rule = rule_parser.parse(text)
    assert rule.matches == (
        ("-s", ("192.0.2.1/32",), True),
        ("-m", ("comment",), False),
        ("--comment", (comment,), False),
    )
    assert (rule.target, rule_parser.is_well_quoted(text)) == ("REJECT", True)
