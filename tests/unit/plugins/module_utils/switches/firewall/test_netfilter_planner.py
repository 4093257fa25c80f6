"""The planner against a model of a host."""

import copy
import re
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, HotpathError, Refusal, VerificationError
from plugins.module_utils._core.lifecycle import UNDONE, WAY_OUT
from plugins.module_utils._core.plan import LiveChange as LiveStep
from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._switches.firewall import docker
from plugins.module_utils._switches.firewall.boot import loaders
from plugins.module_utils._switches.firewall.facts import describe
from plugins.module_utils._switches.firewall.live.forwarding import Forwarding
from plugins.module_utils._switches.firewall.modules.loaded import Module, Modules
from plugins.module_utils._switches.firewall.planner import is_lost, plan
from plugins.module_utils._system.containers.docker.daemon import Daemon
from plugins.module_utils._system.containers.model import Live
from plugins.module_utils._system.netfilter import dump
from plugins.module_utils._system.netfilter.reader import Native
from plugins.module_utils._system.systemd.units import Unit
from tests.unit.plugins.module_utils.switches.firewall.model import (
    CASES,
    DROP_IN,
    EDITED,
    EVERY_RISK,
    MOVES,
    NAT,
    OPEN,
    RISKS,
    RULES,
    SAVED,
    Model,
    refused,
)

commands = st.sampled_from(["iptables-legacy", "iptables-nft"])
requests = st.sampled_from([*((state, {}) for state in [*MOVES, "original"]), ("disabled", {"block_modules": True})])


@given(commands, st.lists(st.tuples(requests, st.integers(1, 14), st.booleans())))
def test_no_interruption_or_reboot_opens_the_host_and_original_always_comes_back(command, calls):
    host = Model(command=command)
    found = host.everything
    for (state, options), most, reboots in [*calls, (("original", {}), 99, False)]:
        before = host.guarded
        for number, dummy in enumerate(host.operations(state, **options), 1):
            assert state == "disabled" or all(now >= then for now, then in zip(host.guarded, before, strict=True))
            before = host.guarded
            if number == most:
                break
        else:
            assert host.plan(state, **options).operations == []
            assert host.guarded == (state != "disabled",) * 2
        if reboots:
            host.reboot()
    assert host.everything == found


@given(commands, st.lists(requests, min_size=1, max_size=4), st.integers(0, 4))
def test_the_revert_takes_back_any_part_of_a_trial_and_never_opens_the_host(command, calls, done):
    host = Model(command=command)
    *earlier, (state, options) = calls
    for one, its_options in earlier:
        host.switch(one, **its_options)
    before, guarded, move = host.everything, host.guarded, host.plan(state, **options)
    for operation in move.operations[: min(done, move.on_trial)]:
        host.perform(operation)
        assert host.guarded[1] == guarded[1]
    for operation in reversed(move.operations[: min(done, move.on_trial)]):
        was_guarded = host.guarded[0]
        host.undo(operation)
        assert host.guarded[0] or not (was_guarded and guarded[0])
    assert host.everything == before
    assert not [operation for operation in move.operations[move.on_trial :] if isinstance(operation, LiveStep)]


@given(commands, st.lists(st.sampled_from([*MOVES, "original", "edit", "save"]), max_size=12))
@example("iptables-legacy", ["nftables", "edit", "save", "original"])
@example("iptables-legacy", ["iptables_nft", "edit", "save", "nftables", "iptables_nft", "edit", "original"])
@example("iptables-legacy", ["disabled", "save", "nftables", "nftables", "iptables_nft"])
@example("iptables-nft", ["edit", "nftables", "iptables_nft"])
def test_among_an_admins_edits_and_saves_a_move_keeps_the_rules_or_refuses_untouched(command, events):
    host, state, rules = Model(command=command), "original", RULES
    for number, event in enumerate(events):
        if event == "save":
            host.save()
        elif event == "edit" and state in ("original", "iptables_nft"):
            rules = rules.replace("COMMIT", f"-A INPUT -s 203.0.113.{number}/32 -j DROP\nCOMMIT")
            host.edit(rules)
        elif event == "edit":
            host.edit(OPEN)
        else:
            before, booted = host.everything, copy.copy(host).reboot().in_force
            wanted, was_saved = [dump.parse(rules, "test")], host.saved[SAVED["ip"]] == rules
            try:
                host.converge(event, *RISKS, "lost_rule_edits", "unsaved_rules")
            except HotpathError as error:
                assert (host.everything, was_saved) == (before, False)
                assert error.risk == "unguarded_boot" if isinstance(error, Refusal) else state == event == "nftables"
                continue
            state, boots = event, copy.copy(host).reboot().in_force
            if state == "disabled":
                assert host.in_force == boots == []
                continue
            assert wanted[0] in host.in_force
            assert state == "original" or host.in_force == wanted
            if state == "nftables" or was_saved or (state == "iptables_nft" and booted == wanted):
                assert boots == wanted
            assert not booted or boots[0]["filter"].policies["INPUT"] == "DROP"


@pytest.mark.parametrize("state", ["original", "iptables_nft"])
@pytest.mark.parametrize("start", ["nftables", "disabled"])
@pytest.mark.parametrize(
    ("saved", "fault"),
    [(OPEN, "-P INPUT DROP"), (RULES.replace("22", "23"), "--dport 22"), ("-I", "iptables-restore")],
)
def test_a_changed_file_that_lacks_the_rules_does_not_take_over_the_boot_unasked(start, state, saved, fault):
    host = Model().switch(start)
    host.saved = {SAVED["ip"]: saved}
    with refused("unguarded_boot", "/etc/iptables/rules.v4", fault):
        host.plan(state)
    host.saved = {SAVED["ip"]: EDITED}
    assert host.plan(state).operations


@pytest.mark.parametrize("saved", [{}, {SAVED["ip"]: ""}, {SAVED["ip"]: OPEN}])
def test_iptables_nft_does_not_drop_the_only_boot_firewall_unasked(saved):
    host = Model()
    host.saved = saved
    host.converge("nftables", "unsaved_rules")
    with refused("unguarded_boot"):
        host.plan("iptables_nft")
    assert host.plan("original").operations
    host.converge("iptables_nft", "unguarded_boot")


@pytest.mark.parametrize("detour", [[], ["nftables"], ["disabled"], ["nftables", "iptables_nft"]])
def test_rules_changed_under_iptables_nft_carry_over_and_come_back(detour):
    host = Model().switch("iptables_nft").edit(EDITED + NAT).save()
    for state in [*detour, "original"]:
        assert not [one for one in host.converge(state, *RISKS).plan.warnings if "has changed" in one]
        assert host.in_force == ([] if state == "disabled" else [dump.parse(EDITED + NAT, "test")])
    assert list(host.iptables) == ["iptables-legacy"]


def test_rules_first_made_under_iptables_nft_follow_the_command_back():
    host = Model("").switch("iptables_nft").edit(RULES)
    host.converge("original")
    assert host.iptables == {"iptables-legacy": dump.parse(RULES, "test")}


def test_a_failed_move_from_iptables_nft_goes_back_to_the_live_rules():
    host = Model().switch("iptables_nft").edit(EDITED).save()
    before = host.everything
    with pytest.raises(HostError, match=re.escape(UNDONE)):
        host.converge("nftables", failing=f"enable {loaders.UNIT}")
    assert host.everything == before


def test_a_unit_whose_file_was_deleted_is_still_disabled():
    host = Model().switch("nftables")
    host.files[loaders.UNIT_FILE] = None
    assert host.switch("original").everything == Model().everything


def test_a_second_migration_does_not_skip_the_saved_rules():
    host = Model().switch("nftables").switch("iptables_nft")
    host.saved = {SAVED["ip"]: EDITED}
    with refused("unsaved_rules"):
        host.plan("nftables")


def test_a_changed_file_fails_an_idle_call_but_never_undoes_the_firewall():
    host = Model().switch("disabled").save()
    for dummy in range(2):
        assert SAVED["ip"] in " ".join(host.converge("nftables").plan.departures)
        assert host.guarded == (True, True)
    host.saved = {SAVED["ip"]: EDITED}
    with pytest.raises(VerificationError, match=SAVED["ip"]):
        host.converge("nftables")
    assert host.guarded == (True, True)


def test_nothing_to_migrate_is_no_success_while_the_loader_is_held_back():
    host = Model("", saved=RULES).switch("disabled")
    with refused(None, "state=original"):
        host.plan("nftables", accept=EVERY_RISK)


@pytest.mark.parametrize("start", ["iptables_nft", "nftables"])
def test_removal_weighs_rules_that_came_after_the_switch(start):
    with refused("lost_nat"):
        Model().switch(start).edit(RULES + NAT).plan("disabled", accept=["open_firewall", "lost_rule_edits"])


def test_removal_assumes_the_worst_of_a_file_that_it_cannot_read():
    host = Model("", saved=RULES.replace("-A", "-I"))
    for risk in RISKS:
        with refused(risk, "/etc/iptables/rules.v4"):
            host.plan("disabled", accept=[one for one in RISKS if one != risk])
    host.converge("disabled", *RISKS)
    assert host.files[DROP_IN]


def test_taking_docker_out_needs_its_risk_and_ends_the_forwarding_that_it_began():
    daemon = Daemon(Unit({}), (26,), text='{"iptables": false}', live=Live(None, False, []))
    forwards = Forwarding({"ip": {"net.ipv4.ip_forward": "1"}})
    observed = replace(case("docker-host").observe(), docker=docker.Docker(daemon), forwarding=forwards)
    with refused("docker_networking"):
        plan(observed, Request("disabled", {"accept": RISKS}), Record())
    move = plan(observed, Request("disabled", {"accept": EVERY_RISK}), Record())
    assert move.operations[0].after == {"net.ipv4.ip_forward": "0"}


@pytest.mark.parametrize(
    ("host", "risk", "named"),
    [
        (Model(saved=RULES.replace("22", "23")), "unsaved_rules", "--dport 23 -j ACCEPT"),
        (Model(saved=RULES.replace("COMMIT", ":FORWARD DROP [0:0]\nCOMMIT")), "unsaved_rules", "-P FORWARD DROP"),
        (Model(saved="nonsense"), "unsaved_rules", SAVED["ip"]),
        (Model(other_units=["firewalld.service"]), None, "firewalld"),
        (Model(other_units=["tailscaled.service"]), None, "Tailscale"),
        (Model(other_units=["iptables.service"]), None, "iptables.service"),
        (Model(other_units=["nftables.service"]), "flushed_by_nftables_service", "nftables.service"),
        (Model(other_plugins=["10-ipset"]), None, "10-ipset"),
        (Model(saves_by_itself=["IPTABLES_SAVE_ON_STOP"]), None, "IPTABLES_SAVE_ON_STOP"),
    ],
)
def test_refusals(host, risk, named):
    with refused(risk, named):
        host.plan("nftables")


@pytest.mark.parametrize(
    ("state", "options", "named"),
    [
        ("iptables_nft", {"untracked_ports": [80]}, "state=nftables"),
        ("nftables", {"block_modules": True}, "state=disabled"),
        ("nftables", {"untracked_ports": [0, 80, 65536]}, " 0, 65536"),
        ("nftables", {"untracked_ports": [True]}, "True"),
        ("nftables", {"untracked_ports": list(range(1, 1002))}, "1000"),
    ],
)
def test_options_that_do_not_fit(state, options, named):
    with refused(None, *options, named):
        Model().plan(state, **options)


def test_rules_that_only_the_next_boot_would_load_are_not_dropped_unasked():
    with refused("open_firewall"):
        Model("", saved=RULES).plan("disabled", accept=[])


@pytest.mark.parametrize("saved", [{}, {SAVED["ip"]: "*filter\n:INPUT ACCEPT [0:0]\nCOMMIT\n"}])
def test_going_back_to_a_loader_with_nothing_to_load_is_refused(saved):
    host = Model().switch("nftables")
    host.saved = saved
    with refused("unguarded_boot"):
        host.plan("original")


def test_a_detour_through_disabled_does_not_skip_the_saved_rules():
    with refused("unsaved_rules"):
        Model(saved=RULES.replace("22", "23")).switch("disabled").plan("nftables")


def test_nat_stays_in_legacy_iptables_on_a_kernel_where_nftables_would_ignore_it():
    observed = replace(case("nat-redirect").observe(), kernel_release="4.14.355-275.amzn2.x86_64")
    with refused(None, "4.18"):
        plan(observed, Request("iptables_nft"), Record())


def test_modules_are_unloaded_last_and_those_that_stay_have_a_reason():
    host = Model()
    loaded = {"iptable_filter": Module([], 1), "nf_conntrack": Module(["openvswitch"], 1)}
    host.modules = Modules({**loaded, "nf_defrag_ipv4": Module(["nf_conntrack"], 1), "xt_LOG": Module([], None)})
    move = host.plan("disabled", block_modules=True)
    assert move.operations[-1].purpose == "unload the modules iptable_filter"
    assert "install iptable_filter /bin/false" in move.operations[-2].after
    assert "nf_conntrack" not in move.operations[-2].after
    idle = Model("")
    idle.modules = host.modules
    assert idle.plan("disabled").returns["kept_modules"] == {
        "iptable_filter": "a program, or a rule that this collection does not manage, uses it",
        "nf_conntrack": "openvswitch needs it",
        "nf_defrag_ipv4": "nf_conntrack needs it",
        "xt_LOG": "this kernel cannot unload it",
    }


def case(name):
    return Model((CASES / f"{name}.rules").read_text(), "ip6tables-legacy" if name == "ipv6" else "iptables-legacy")


@pytest.mark.parametrize("state", MOVES)
@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("docker-host", "Docker"),
        ("ufw", "ufw"),
        ("fail2ban", "fail2ban"),
        ("kube-proxy", "Kubernetes"),
        ("owner-sshguard", "sshguard"),
        ("owner-csf", "CSF"),
        ("owner-openvpn-access-server", "OpenVPN Access Server"),
        ("owner-fail2ban-old-prefix", "fail2ban"),
    ],
)
def test_no_accepted_risk_takes_over_another_programs_chains(name, owner, state):
    assert describe(case(name).observe())["owners"] == [owner]
    with refused(None, owner):
        case(name).plan(state, accept=EVERY_RISK)


@pytest.mark.parametrize(
    ("name", "state", "match", "count"),
    [
        ("ipset", "nftables", "-m set", 2),
        ("string-match", "nftables", "-m string", 2),
    ],
)
def test_each_rule_that_would_be_lost_is_named(name, state, match, count):
    host = case(name)
    rules = [rule for rules in host.tables["filter"].rules.values() for rule in rules if match in rule]
    with pytest.raises(Refusal) as refusal:
        host.plan(state, accept=EVERY_RISK)
    assert sum(rule in str(refusal.value) for rule in rules) == count


@pytest.mark.parametrize(
    ("name", "rules", "tracked"),
    [("web-server", 6, True), ("nat-redirect", 6, True), ("ipv6", 9, True), ("counters", 4, True)],
)
def test_an_ordinary_firewall_carries_over_and_comes_back(name, rules, tracked):
    host = case(name)
    found, facts = host.everything, describe(host.observe())
    assert facts["summary"] == f"iptables-legacy, {rules} rules"
    assert facts["connection_tracking"]["needed_by_rules"] == tracked
    assert f"leaves {'IPv4' if name == 'ipv6' else 'IPv6'} unfiltered" in " ".join(host.plan("nftables").warnings)
    host.switch("nftables")
    assert (host.iptables, f"table {host.family} hotpath {{" in host.script) == ({}, True)
    assert host.switch("original").everything == found


@pytest.mark.parametrize(("name", "risk"), [("web-server", "open_firewall"), ("nat-redirect", "lost_nat")])
def test_removal_needs_each_risk_by_name(name, risk):
    with refused(risk):
        case(name).plan("disabled", accept=[one for one in RISKS if one != risk])


def test_a_rate_limit_that_only_comes_close_needs_its_risk_once():
    host = case("hashlimit-connlimit")
    differences = compile_rules({"ip": host.tables}).approximations
    with refused("approximate_rate_limits") as refusal:
        host.plan("nftables")
    assert differences[0] in str(refusal.value)
    assert set(differences) <= set(host.converge("nftables", "approximate_rate_limits").plan.gives_up)
    host.script = ""
    assert host.converge("nftables").plan.protects


def test_empty_tables_leave_nothing_to_migrate():
    move = case("empty-accept").plan("nftables")
    assert (move.operations, len(move.warnings)) == ([], 1)


def test_a_table_that_iptables_cannot_show_is_never_taken_for_empty():
    with refused(None, "Table `filter'"):
        case("incompatible-table")


STRAY = "*filter\n:INPUT ACCEPT [0:0]\n-A INPUT -s 203.0.113.1/32 -j DROP\nCOMMIT\n"
MORE_OPEN = RULES.replace("COMMIT", "-A INPUT -p tcp -m tcp --dport 443 -j ACCEPT\nCOMMIT")


@pytest.mark.parametrize("state", [*MOVES, "original"])
@pytest.mark.parametrize("saved", [{SAVED["ip"]: RULES}, {}])
def test_a_flushed_firewall_with_one_new_rule_never_replaces_the_journalled_one(state, saved):
    host = Model()
    host.saved = saved
    host.switch("iptables_nft").edit(STRAY)
    assert is_lost(host.observe(), host.record)
    with refused("lost_rule_edits", "-P INPUT DROP"):
        host.plan(state)
    host.converge("original", "lost_rule_edits")
    assert host.in_force == [dump.parse(RULES, "test")]


def test_a_rule_that_is_gone_from_the_file_too_was_removed_on_purpose():
    host = Model(EDITED).switch("iptables_nft").edit(RULES).save()
    assert not is_lost(host.observe(), host.record)
    assert host.converge("original").plan.departures == []
    assert host.in_force == [dump.parse(RULES, "test")]


def test_going_back_from_iptables_nft_names_a_changed_file_that_its_owner_has_not_loaded():
    host = Model().switch("iptables_nft")
    host.saved = {SAVED["ip"]: EDITED}
    (departure,) = host.converge("original").plan.departures
    assert departure.startswith(SAVED["ip"])


@pytest.mark.parametrize("state", [*MOVES, "original"])
@pytest.mark.parametrize("changed", [EDITED, MORE_OPEN])
def test_saved_rules_that_the_old_loader_has_put_in_force_carry_over(state, changed):
    host = Model().switch("nftables")
    host.saved = {SAVED["ip"]: changed}
    host.versions.append(dump.parse(changed, "test"))
    assert host.restart_loader().in_force == [dump.parse(changed, "test")]
    assert host.converge(state, *RISKS).plan.departures == []
    assert host.in_force == host.reboot().in_force == ([] if state == "disabled" else [dump.parse(changed, "test")])


def test_saved_rules_that_block_less_replace_the_translation_only_by_name():
    host = Model(EDITED).switch("nftables")
    host.saved = {SAVED["ip"]: RULES}
    host.versions.append(dump.parse(RULES, "test"))
    assert dump.parse(EDITED, "test") in host.reboot().in_force
    with refused("removed_rules", "-A INPUT -s 203.0.113.9/32 -j DROP"):
        host.plan("nftables")
    host.converge("nftables", "removed_rules")
    assert host.in_force == host.reboot().in_force == [dump.parse(RULES, "test")]


@pytest.mark.parametrize("state", ["nftables", "iptables_nft"])
def test_a_firewall_that_nftables_service_has_flushed_comes_back_unasked(state):
    host = Model().switch(state)
    host.script, host.iptables, host.setting = "", {}, {"other_units": ["nftables.service"]}
    assert is_lost(host.observe(), host.record)
    assert "nftables.service" in " ".join(host.converge(state).plan.warnings)
    assert (host.guarded, is_lost(host.observe(), host.record)) == ((True, True), False)


def test_a_firewall_that_has_returned_stays_when_a_later_step_fails():
    host = Model().switch("disabled")
    with pytest.raises(HostError, match=re.escape(WAY_OUT)):
        host.converge("nftables", failing=f"enable {loaders.UNIT}")
    assert host.guarded[0]


@pytest.mark.parametrize("state", ["nftables", "disabled"])
def test_going_back_without_a_journal_is_no_success(state):
    host = Model().switch(state)
    host.record = Record()
    with refused(None, DROP_IN):
        host.converge("original")


@pytest.mark.parametrize("state", ["nftables", "disabled"])
def test_live_rules_that_the_saved_file_lacks_are_named(state):
    assert "not in /etc/iptables/rules.v4: -A INPUT -s 203.0.113.9/32" in " ".join(
        Model(EDITED, saved=RULES).plan(state, accept=EVERY_RISK).warnings
    )
    assert not [warning for warning in Model().plan(state).warnings if "not in /etc" in warning]


@pytest.mark.parametrize("state", [*MOVES, "original"])
@pytest.mark.parametrize("start", ["nftables", "disabled"])
def test_no_refusal_advises_saving_while_the_tables_are_emptied(start, state):
    edited, unsaved = Model().switch(start).edit(STRAY), Model(saved=EDITED).switch("disabled")
    for host, request in ((edited, state), (unsaved, "nftables")):
        with pytest.raises(Refusal, match=r"(?i)do not save the rules"):
            host.plan(request)


@pytest.mark.parametrize("state", ["nftables", "disabled"])
@pytest.mark.parametrize(
    ("rule", "owner"),
    [
        ("-m set --match-set crowdsec-blacklists src -j DROP", "CrowdSec"),
        ("-i virbr0 -p udp -m udp --dport 67 -j ACCEPT", "libvirt"),
        ("-d 168.63.129.16/32 -p tcp -m owner --uid-owner 0 -j ACCEPT", "Azure's agent"),
    ],
)
def test_an_owner_without_a_chain_is_known_by_its_rules(rule, owner, state):
    host = Model(RULES.replace("COMMIT", f"-A INPUT {rule}\nCOMMIT"))
    with refused(None, owner):
        host.plan(state, accept=EVERY_RISK)
    assert host.plan("iptables_nft").operations


@pytest.mark.parametrize(("unit", "owner"), [("sshguard", "sshguard"), ("lfd", "CSF"), ("shorewall", "Shorewall")])
def test_an_owner_that_has_added_nothing_yet_is_known_by_its_unit(unit, owner):
    with refused(None, owner):
        Model(other_units=[f"{unit}.service"]).plan("nftables")


def test_an_owner_with_a_native_table_is_not_in_the_way():
    observed = Model(other_units=["sshguard.service"]).observe()
    observed = replace(observed, live=replace(observed.live, native=[Native("ip", "sshguard")]))
    assert plan(observed, Request("nftables"), Record()).operations


@pytest.mark.parametrize("start", [("disabled", {}), ("nftables", {"untracked_ports": [8080]})])
def test_going_back_warns_of_connections_that_the_rules_will_cut(start):
    rule = "-A INPUT -p tcp -m tcp ! --tcp-flags FIN,SYN,RST,ACK SYN -m conntrack --ctstate NEW -j DROP"
    host = Model(RULES.replace("-A INPUT", f"{rule}\n-A INPUT")).switch(start[0], **start[1])
    assert "will hang" in " ".join(host.plan("original").warnings)


def allowing(*ports):
    return RULES.replace("COMMIT", "".join(f"-A INPUT -p tcp -m tcp --dport {n} -j ACCEPT\n" for n in ports) + "COMMIT")


def rewrite(host, text):
    host.saved = {SAVED["ip"]: text}
    host.versions.append(dump.parse(text, "test"))


@pytest.mark.parametrize("state", ["nftables", "iptables_nft"])
def test_a_port_that_is_closed_in_the_file_alone_is_drift_and_the_next_boot_closes_it(state):
    host = Model(allowing(5432))
    host.converge(state)
    rewrite(host, allowing(5432, 443))
    host.restart_loader()
    rewrite(host, allowing(443))
    assert host.converge("nftables").rest.departures[0].startswith(SAVED["ip"])
    host.reboot()
    assert host.in_force == [dump.parse(allowing(443), "test")]


def test_mending_a_flush_does_not_open_a_port_that_the_loader_had_closed():
    host = Model(allowing(5432), "iptables-nft")
    host.converge("nftables")
    rewrite(host, RULES)
    host.restart_loader()
    host.iptables, host.script = {}, ""
    host.converge("nftables")
    assert host.in_force == [dump.parse(RULES, "test")]


def test_a_file_that_never_held_the_rules_does_not_excuse_their_flush():
    host = Model(RULES + NAT, saved=NAT)
    host.converge("iptables_nft")
    host.edit(NAT)
    assert is_lost(host.observe(), host.record)
    with refused("lost_rule_edits", "-P INPUT DROP"):
        host.converge("original")


def test_the_advice_to_save_names_the_back_end_that_holds_the_rules():
    host = Model(saved=allowing(443))
    host.backend = "nft"
    with refused("unsaved_rules", "'iptables-legacy-save > "):
        host.converge("nftables")


def test_unsaved_rules_are_named_also_on_the_way_through_iptables_nft():
    host = Model(EDITED, saved=RULES)
    host.converge("iptables_nft")
    assert "-s 203.0.113.9/32" in " ".join(host.converge("nftables", "unsaved_rules").plan.warnings)


def test_the_saved_rules_are_tested_a_table_at_a_time():
    operations = Model(RULES + NAT).converge("iptables_nft").plan.operations
    assert [one.stdin for one in operations if one.purpose.startswith("check that")] == [RULES, NAT]
