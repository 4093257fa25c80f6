"""The planner against a model of a host, so that every order of states and every interruption is cheap to try."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._netfilter import boot, dump
from plugins.module_utils._netfilter.compiler import compile_rules
from plugins.module_utils._netfilter.kernel import Live
from plugins.module_utils._netfilter.observe import Observed
from plugins.module_utils._netfilter.planner import plan
from plugins.module_utils._systemd.units import Unit

RULES = "*filter\n:INPUT DROP [0:0]\n-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT\nCOMMIT\n"
TABLES = dump.parse(RULES, "test")


class Model:
    def __init__(self, saved=RULES, units=(), plugins=()):
        self.iptables, self.ours, self.enabled, self.active = TABLES, {}, False, False
        self.files = dict.fromkeys((boot.RULESET, boot.UNIT_FILE, boot.LOADER_DROP_IN))
        self.setting = (list(units), list(plugins), {"ip": saved})
        self.record = Record()

    def plan(self, state, accept=("open_firewall",)):
        request = Request(state, {"accept": list(accept)})
        unit = Unit({"UnitFileState": "enabled" * self.enabled, "ActiveState": "active" * self.active})
        loader = Unit({"UnitFileState": "enabled", "LoadState": "loaded"})
        live = Live({"iptables-legacy": self.iptables} if self.iptables else {}, self.ours, [])
        steps = plan(Observed(live, boot.Boot(unit, loader, *self.setting, self.files), True), request, self.record)
        if steps.steps:
            self.record = self.record.expecting(request, steps, [])
        return steps.steps

    def perform(self, step):
        if isinstance(step, SetFile):
            self.files[step.path] = step.after
        elif step.argv[0] == "iptables-legacy-restore":
            self.iptables = dump.parse(step.stdin, "test")
        elif step.argv[1] in ("enable", "disable"):
            self.enabled = step.argv[1] == "enable"
        elif step.argv[1] == "restart":
            self.active, self.ours = True, compile_rules({"ip": TABLES}).digests
        elif step.argv[1] == "stop":
            self.active = False
        elif step.argv[:2] == ("nft", "-f"):
            self.ours = {}

    @property
    def guarded(self):
        """Now, and after a reboot."""
        ours_loads = self.enabled and self.files[boot.RULESET] and self.files[boot.UNIT_FILE]
        return bool(self.iptables or self.ours), bool(ours_loads or self.files[boot.LOADER_DROP_IN] != boot.LOADER_OFF)


@given(st.lists(st.tuples(st.sampled_from(["nftables", "disabled", "original"]), st.integers(0, 12))))
def test_no_interruption_opens_the_host_and_original_always_comes_back(calls):
    host = Model()
    for state, done in [*calls, ("original", 99)]:
        steps = host.plan(state)
        for step in steps[:done]:
            before = host.guarded
            host.perform(step)
            assert state == "disabled" or all(now >= then for now, then in zip(host.guarded, before, strict=True))
        if done >= len(steps):
            assert host.plan(state) == []
            assert host.guarded == (state != "disabled",) * 2
    assert (host.iptables, host.ours, host.enabled, set(host.files.values())) == (TABLES, {}, False, {None})


def test_a_saved_rule_in_another_spelling_counts_as_live():
    assert Model(saved=RULES.replace("-p tcp -m tcp --dport", "--protocol TCP --destination-port")).plan("nftables")


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        (Model(saved=RULES.replace("22", "23")), "--dport 23 -j ACCEPT.*add unsaved_rules"),
        (Model(saved=RULES.replace("COMMIT", ":FORWARD DROP [0:0]\nCOMMIT")), "-P FORWARD DROP"),
        (Model(saved="nonsense"), "add unsaved_rules"),
        (Model(units=["firewalld.service"]), "managed by firewalld"),
        (Model(units=["iptables.service"]), "depends on iptables.service"),
        (Model(plugins=["10-ipset"]), "plugin 10-ipset"),
    ],
)
def test_refusals(host, cause):
    with pytest.raises(Refusal, match=cause):
        host.plan("nftables")


def test_rules_that_only_the_next_boot_would_load_are_not_dropped_unasked():
    host = Model()
    host.iptables = {}
    with pytest.raises(Refusal, match="open_firewall"):
        host.plan("disabled", accept=())


def migrated():
    host = Model()
    for step in host.plan("nftables"):
        host.perform(step)
    return host


@pytest.mark.parametrize("saved", [{}, {"ip": "*filter\n:INPUT ACCEPT [0:0]\nCOMMIT\n"}])
def test_going_back_to_a_loader_with_nothing_to_load_is_refused(saved):
    host = migrated()
    host.setting = ([], [], saved)
    with pytest.raises(Refusal, match="unguarded_boot"):
        host.plan("original")


def test_a_detour_through_disabled_does_not_skip_the_saved_rules():
    host = Model(saved=RULES.replace("22", "23"))
    for step in host.plan("disabled"):
        host.perform(step)
    with pytest.raises(Refusal, match="unsaved_rules"):
        host.plan("nftables")
