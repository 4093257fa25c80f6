"""The planner against a model of a host, so that every order of states and every interruption is cheap to try."""

import copy
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, HotpathError, Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._netfilter import boot, docker, dump, trial
from plugins.module_utils._netfilter.alternatives import Alternatives, Selection
from plugins.module_utils._netfilter.compiler import compile_rules
from plugins.module_utils._netfilter.facts import describe
from plugins.module_utils._netfilter.kernel import BACKENDS, Live
from plugins.module_utils._netfilter.modules import Module, Modules
from plugins.module_utils._netfilter.observe import Observed
from plugins.module_utils._netfilter.planner import plan
from plugins.module_utils._netfilter.switch import SWITCH
from plugins.module_utils._systemd.units import Unit

CASES = Path(__file__).parents[1] / "cases/iptables"
RULES = "*filter\n:INPUT DROP [0:0]\n-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT\nCOMMIT\n"
SAVED = {"ip": "/etc/iptables/rules.v4", "ip6": "/etc/iptables/rules.v6"}
DROP_IN = boot.DROP_INS[boot.PERSISTENT]
RISKS = ["open_firewall", "lost_nat"]
EVERY_RISK = [*RISKS, "docker_networking", "lost_rule_edits", "unsaved_rules", "unguarded_boot"]
OPEN = RULES.replace("DROP", "ACCEPT").replace("22", "443")
EDITED = RULES.replace("-A INPUT", "-A INPUT -s 203.0.113.9/32 -j DROP\n-A INPUT")
NAT = "*nat\n:PREROUTING ACCEPT [0:0]\n-A PREROUTING -p tcp -m tcp --dport 80 -j REDIRECT --to-ports 8080\nCOMMIT\n"
MOVES = ["nftables", "iptables_nft", "disabled"]


class Model:
    def __init__(self, rules=RULES, command="iptables-legacy", saved=None, **setting):
        self.family, self.tables = BACKENDS[command].family, dump.parse(rules, "test")
        self.iptables = {command: self.tables} if self.tables else {}
        self.script, self.enabled, self.active = "", False, False
        self.backend = BACKENDS[command].kind
        self.files = dict.fromkeys((boot.RULESET, boot.UNIT_FILE, boot.MODULE_BLOCK, *boot.DROP_INS.values()))
        self.saved = {SAVED[self.family]: rules if saved is None else saved}
        self.setting, self.modules, self.record = setting, Modules(), Record()
        self.versions = [self.tables]

    def observe(self):
        unit = {"Id": boot.UNIT, "UnitFileState": "enabled" * self.enabled, "ActiveState": "active" * self.active}
        loader = Unit({"Id": boot.PERSISTENT, "UnitFileState": "enabled", "LoadState": "loaded"})
        selections = {"iptables": Selection(False, f"/usr/sbin/iptables-{self.backend}")}
        return Observed(
            Live(dict(self.iptables), self.translated[1]),
            boot.Boot(Unit(unit), [loader], self.saved, dict(self.files), **self.setting),
            Alternatives({"iptables": self.backend}, selections, {"iptables": "/usr/sbin/iptables-nft"}),
            self.modules,
            ours_script=self.script,
            has_ipv6=True,
        )

    @property
    def translated(self):
        """The tables that our live script was made from, and its digests."""
        if not self.script:
            return {}, {}
        compiled = ((tables, compile_rules({self.family: tables})) for tables in self.versions if tables)
        return next((tables, one.digests) for tables, one in compiled if self.script.endswith(one.script))

    @property
    def in_force(self):
        return [*self.iptables.values(), *filter(None, self.translated[:1])]

    def edit(self, rules):
        """As an admin would, with the plain iptables command."""
        self.iptables[f"iptables-{self.backend}"] = dump.parse(rules, "test")
        self.versions.append(dump.parse(rules, "test"))
        return self

    def save(self):
        self.saved = {SAVED["ip"]: dump.render(self.iptables.get(f"iptables-{self.backend}", {}))}
        return self

    def converge(self, state, *accept, failing=None):
        """Through the real lifecycle, with its verification and recovery."""

        def perform(step):
            if step.purpose == failing:
                raise HostError("It broke.")
            self.perform(step)

        def keep(record=None):
            self.record = record or Record()

        now = Moment("boot", 0)
        host = SimpleNamespace(missing_parents=lambda _: [], now=lambda: now, discard_draft=str, resolve=str)
        journal = SimpleNamespace(load=lambda: self.record, save=keep, drop=keep)
        lifecycle = Lifecycle(replace(SWITCH, observe=lambda *_: self.observe()), host, journal)
        lifecycle.perform = perform
        return lifecycle.converge(Request(state, {"accept": list(accept)}))

    def plan(self, state, **options):
        return plan(self.observe(), Request(state, {"accept": RISKS, **options}), self.record)

    def steps(self, state, **options):
        """Yields each step once it is done. A caller that stops early has interrupted the change."""
        move = self.plan(state, **options)
        if move.steps or self.record.exists:
            self.record = self.record.expecting(Request(state, {"accept": RISKS, **options}), move, [])
        for step in move.steps:
            self.perform(step)
            yield step
        self.record = replace(self.record, applied_at=Moment("boot", 0))
        if state == "original":
            self.record = Record()

    def switch(self, state, **options):
        list(self.steps(state, **options))
        return self

    def perform(self, step):
        if isinstance(step, SetFile):
            self.files[step.path] = step.after
        elif step.argv[0] in ("nft", "xtables-legacy-multi", "xtables-nft-multi"):
            assert self.files[boot.MODULE_BLOCK] is None, "the kernel cannot load a blocked module"
            self._load(step)
        elif step.argv[0] == "update-alternatives":
            self.backend = step.argv[-1].rpartition("-")[2]
        elif step.argv == ("rm", "-f", boot.UNIT_LINK):
            self.enabled = False
        elif step.argv[1] in ("enable", "disable"):
            assert self.files[boot.UNIT_FILE], "systemctl does not find the unit"
            self.enabled = step.argv[1] == "enable"
        elif step.argv[1] == "restart":
            self.active, self.script = True, self.files[boot.RULESET]
        elif step.argv[1] == "stop":
            self.active = False
        else:
            assert step.argv[1] == "daemon-reload"

    def _load(self, step):
        if step.argv[0] == "nft":
            self.script = step.stdin if "chain" in step.stdin else ""
        elif "--test" not in step.argv:
            command = step.argv[1].replace("restore", step.argv[0].split("-")[1])
            kept = {name: one for name, one in self.iptables.pop(command, {}).items() if f"*{name}" not in step.stdin}
            if tables := {**kept, **dump.parse(step.stdin, "test")}:
                self.iptables[command] = tables

    def reboot(self):
        self.active = bool(self.enabled and self.files[boot.RULESET] and self.files[boot.UNIT_FILE])
        self.script = self.files[boot.RULESET] if self.active else ""
        held_back = self.active if self.files[DROP_IN] == boot.standing_by(boot.PERSISTENT) else self.files[DROP_IN]
        saved = {} if held_back or self.files[boot.MODULE_BLOCK] else dump.parse(self.saved[SAVED["ip"]], "test")
        self.iptables = {f"iptables-{self.backend}": saved} if saved else {}
        return self

    @property
    def guarded(self):
        """Now, and after a reboot."""
        return tuple(bool(host.iptables or host.script) for host in (self, copy.copy(self).reboot()))

    @property
    def everything(self):
        return dict(self.iptables), bool(self.script), self.enabled, self.active, self.backend, dict(self.files)


commands = st.sampled_from(["iptables-legacy", "iptables-nft"])
requests = st.sampled_from([*((state, {}) for state in [*MOVES, "original"]), ("disabled", {"block_modules": True})])


@given(commands, st.lists(st.tuples(requests, st.integers(1, 14), st.booleans())))
def test_no_interruption_or_reboot_opens_the_host_and_original_always_comes_back(command, calls):
    host = Model(command=command)
    found = host.everything
    for (state, options), most, reboots in [*calls, (("original", {}), 99, False)]:
        before = host.guarded
        for number, _ in enumerate(host.steps(state, **options), 1):
            assert state == "disabled" or all(now >= then for now, then in zip(host.guarded, before, strict=True))
            before = host.guarded
            if number == most:
                break
        else:
            assert host.plan(state, **options).steps == []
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
    for step in move.steps[: min(done, move.on_trial)]:
        host.perform(step)
        assert host.guarded[1] == guarded[1]
    for step in move.revert:
        was_guarded = host.guarded[0]
        host.perform(step)
        assert host.guarded[0] or not (was_guarded and guarded[0])
    assert host.everything == before
    assert not [step for step in move.steps[move.on_trial :] if "--wait" in getattr(step, "argv", ())]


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
                assert "unguarded_boot" in str(error) or (state == event == "nftables" and "not in force" in str(error))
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
    [(OPEN, "lacks -P INPUT DROP"), (RULES.replace("22", "23"), "lacks -A INPUT"), ("-I", "cannot be compared")],
)
def test_a_changed_file_that_lacks_the_rules_does_not_take_over_the_boot_unasked(start, state, saved, fault):
    host = Model().switch(start)
    host.saved = {SAVED["ip"]: saved}
    with pytest.raises(Refusal, match=f"{fault}.*unguarded_boot"):
        host.plan(state)
    host.saved = {SAVED["ip"]: EDITED}
    assert host.plan(state).steps


@pytest.mark.parametrize("saved", [{}, {SAVED["ip"]: ""}, {SAVED["ip"]: OPEN}])
def test_iptables_nft_does_not_drop_the_only_boot_firewall_unasked(saved):
    host = Model()
    host.saved = saved
    host.converge("nftables", "unsaved_rules")
    with pytest.raises(Refusal, match="unguarded_boot"):
        host.plan("iptables_nft")
    assert host.plan("original").steps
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
    with pytest.raises(HostError, match="The change was undone"):
        host.converge("nftables", failing=f"enable {boot.UNIT}")
    assert host.everything == before


def test_a_unit_whose_file_was_deleted_is_still_disabled():
    host = Model().switch("nftables")
    host.files[boot.UNIT_FILE] = None
    assert host.switch("original").everything == Model().everything


def test_a_second_migration_does_not_skip_the_saved_rules():
    host = Model().switch("nftables").switch("iptables_nft")
    host.saved = {SAVED["ip"]: EDITED}
    with pytest.raises(Refusal, match="unsaved_rules"):
        host.plan("nftables")


def test_a_changed_file_fails_an_idle_call_but_never_undoes_the_firewall():
    host = Model().switch("disabled").save()
    for _ in range(2):
        assert "not in force" in " ".join(host.converge("nftables").plan.warnings)
        assert host.guarded == (True, True)
    host.saved = {SAVED["ip"]: EDITED}
    with pytest.raises(HotpathError, match="not in force"):
        host.converge("nftables")
    assert host.guarded == (True, True)


def test_nothing_to_migrate_is_no_success_while_the_loader_is_held_back():
    host = Model("", saved=RULES).switch("disabled")
    with pytest.raises(Refusal, match=r"stay disabled.*state=original"):
        host.plan("nftables", accept=EVERY_RISK)


@pytest.mark.parametrize("start", ["iptables_nft", "nftables"])
@pytest.mark.parametrize(
    ("rules", "cause"), [(RULES + NAT, "add lost_nat"), (RULES.replace("-j", "-m set --match-set a src -j"), "ipset")]
)
def test_removal_weighs_rules_that_came_after_the_switch(start, rules, cause):
    with pytest.raises(Refusal, match=cause):
        Model().switch(start).edit(rules).plan("disabled", accept=["open_firewall", "lost_rule_edits"])


def test_removal_assumes_the_worst_of_a_file_that_it_cannot_read():
    host = Model("", saved=RULES.replace("-A", "-I"))
    for risk in RISKS:
        with pytest.raises(Refusal, match=f"rules.v4.*add {risk} "):
            host.plan("disabled", accept=[one for one in RISKS if one != risk])
    host.converge("disabled", *RISKS)
    assert host.files[DROP_IN]


def test_taking_docker_out_says_that_the_host_still_forwards():
    daemon = SimpleNamespace(live=SimpleNamespace(containers=[]), flags={}, settings={"iptables": False}, version=(26,))
    observed = replace(case("docker-host").observe(), docker=docker.Docker(daemon))
    with pytest.raises(Refusal, match=r"ip_forward stays 1.*add docker_networking"):
        plan(observed, Request("disabled", {"accept": RISKS}), Record())
    move = plan(observed, Request("disabled", {"accept": EVERY_RISK}), Record())
    assert "ip_forward stays 1" in " ".join(move.gives_up)


def test_the_timer_tries_again_and_frees_the_lock_in_between(tmp_path):
    script, lock = tmp_path / "revert.sh", tmp_path / "lock"
    script.write_text(f"set -e; cd {tmp_path}; echo try >> log; test -e mended; rm revert.sh")
    # It stands in for the pause, and mends the fault only if the lock is free then.
    pause = f"sleep() {{ test ! -e log || flock -n {lock} touch mended; }}"
    timer = trial.timer_script(5, str(script), str(lock))
    subprocess.run(["sh", "-c", f"{pause}; {timer}"], cwd=tmp_path, check=True, timeout=30)
    assert ((tmp_path / "log").read_text().split(), script.exists()) == (["try", "try"], False)


def test_a_saved_rule_in_another_spelling_counts_as_live():
    spelt = RULES.replace("-p tcp -m tcp --dport", "--protocol TCP --destination-port")
    assert Model(saved=spelt.replace("\n", "\r\n")).plan("nftables").steps


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        (Model(saved=RULES.replace("22", "23")), "--dport 23 -j ACCEPT.*add unsaved_rules"),
        (Model(saved=RULES.replace("COMMIT", ":FORWARD DROP [0:0]\nCOMMIT")), "-P FORWARD DROP"),
        (Model(saved="nonsense"), "add unsaved_rules"),
        (Model(other_units=["firewalld.service"]), "managed by firewalld"),
        (Model(other_units=["tailscaled.service"]), "managed by Tailscale"),
        (Model(other_units=["iptables.service"]), "depends on iptables.service"),
        (Model(other_units=["nftables.service"]), "add flushed_by_nftables_service"),
        (Model(other_plugins=["10-ipset"]), "plugin 10-ipset"),
        (Model(saves_by_itself=["IPTABLES_SAVE_ON_STOP"]), "IPTABLES_SAVE_ON_STOP would overwrite"),
    ],
)
def test_refusals(host, cause):
    with pytest.raises(Refusal, match=cause):
        host.plan("nftables")


@pytest.mark.parametrize(
    ("state", "options", "cause"),
    [
        ("iptables_nft", {"untracked_ports": [80]}, "needs state=nftables"),
        ("nftables", {"block_modules": True}, "needs state=disabled"),
        ("nftables", {"untracked_ports": [0, 80, 65536]}, "not 0, 65536"),
        ("nftables", {"untracked_ports": list(range(1, 1002))}, "at most 1000"),
    ],
)
def test_options_that_do_not_fit(state, options, cause):
    with pytest.raises(Refusal, match=cause):
        Model().plan(state, **options)


def test_rules_that_only_the_next_boot_would_load_are_not_dropped_unasked():
    with pytest.raises(Refusal, match="open_firewall"):
        Model("", saved=RULES).plan("disabled", accept=[])


@pytest.mark.parametrize("saved", [{}, {SAVED["ip"]: "*filter\n:INPUT ACCEPT [0:0]\nCOMMIT\n"}])
def test_going_back_to_a_loader_with_nothing_to_load_is_refused(saved):
    host = Model().switch("nftables")
    host.saved = saved
    with pytest.raises(Refusal, match="unguarded_boot"):
        host.plan("original")


def test_a_detour_through_disabled_does_not_skip_the_saved_rules():
    with pytest.raises(Refusal, match="unsaved_rules"):
        Model(saved=RULES.replace("22", "23")).switch("disabled").plan("nftables")


def test_nat_stays_in_legacy_iptables_on_a_kernel_where_nftables_would_ignore_it():
    observed = replace(case("nat-redirect").observe(), kernel_release="4.14.355-275.amzn2.x86_64")
    with pytest.raises(Refusal, match=r"Linux 4\.18 or later"):
        plan(observed, Request("iptables_nft"), Record())


def test_modules_are_unloaded_last_and_those_that_stay_have_a_reason():
    host = Model()
    loaded = {"iptable_filter": Module([], 1), "nf_conntrack": Module(["openvswitch"], 1)}
    host.modules = Modules({**loaded, "nf_defrag_ipv4": Module(["nf_conntrack"], 1), "xt_LOG": Module([], None)})
    move = host.plan("disabled", block_modules=True)
    assert move.steps[-1].purpose == "unload the modules iptable_filter"
    assert "install iptable_filter /bin/false" in move.steps[-2].after
    assert "nf_conntrack" not in move.steps[-2].after
    idle = Model("")
    idle.modules = host.modules
    assert idle.plan("disabled").returns["kept_modules"] == {
        "iptable_filter": "a program, or a rule that is not ours, uses it",
        "nf_conntrack": "openvswitch needs it",
        "nf_defrag_ipv4": "nf_conntrack needs it",
        "xt_LOG": "this kernel cannot unload it",
    }


def case(name):
    return Model((CASES / f"{name}.rules").read_text(), "ip6tables-legacy" if name == "ipv6" else "iptables-legacy")


@pytest.mark.parametrize("state", MOVES)
@pytest.mark.parametrize(
    ("name", "owner"),
    [("docker-host", "Docker"), ("ufw", "ufw"), ("fail2ban", "fail2ban"), ("kube-proxy", "Kubernetes")],
)
def test_no_accepted_risk_takes_over_another_programs_chains(name, owner, state):
    assert describe(case(name).observe())["owners"] == [owner]
    with pytest.raises(Refusal, match=f"managed by {owner}"):
        case(name).plan(state, accept=EVERY_RISK)


@pytest.mark.parametrize(
    ("name", "state", "match", "count"),
    [
        ("ipset", "nftables", "-m set", 2),
        ("ipset", "disabled", "-m set", 2),
        ("recent-guards-ssh", "nftables", "-m recent", 3),
        ("string-match", "nftables", "-m string", 2),
        ("hashlimit-connlimit", "nftables", "limit-", 2),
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
    with pytest.raises(Refusal, match=f"add {risk} "):
        case(name).plan("disabled", accept=[one for one in RISKS if one != risk])


def test_empty_tables_leave_nothing_to_migrate():
    move = case("empty-accept").plan("nftables")
    assert (move.steps, move.warnings) == ([], ["There are no iptables rules, so there is nothing to migrate."])


def test_a_table_that_iptables_cannot_show_is_never_taken_for_empty():
    with pytest.raises(Refusal, match="cannot show all rules"):
        case("incompatible-table")
