"""The pure parts of switching managers off. tests/integration/managers has the real ones."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall import bans, firewalld, ipsets
from plugins.module_utils._switches.firewall.managers import Manager
from plugins.module_utils._switches.firewall.owners import MANAGERS
from plugins.module_utils._switches.firewall.planner import plan
from plugins.module_utils._switches.firewall.swaps import ManagerSwap
from plugins.module_utils._system.netfilter import dump
from tests.unit.switches.firewall.model import CASES, RULES, Model

RISKS = ["open_firewall", "lost_bans", "native_firewall"]
SETTINGS = "/etc/ufw/ufw.conf"
words = st.text("abc019./-", min_size=1, max_size=6)


class ManagedModel(Model):
    def __init__(self, states, settings="ENABLED=yes\n"):
        super().__init__()
        self.running = {name: running for name, (running, _) in states.items()}
        self.at_boot = {name: at_boot for name, (_, at_boot) in states.items()}
        self.files[SETTINGS] = settings if self.at_boot.get("ufw") else "ENABLED=no\n"

    def observe(self):
        return replace(super().observe(), managers={one: self._manager(one) for one in MANAGERS if one in self.running})

    def _manager(self, name):
        if name == "ufw":
            text = self.files[SETTINGS]
            return Manager(name, self.running[name], settings=(SETTINGS, text), at_boot="yes" in text.lower())
        links = {f"/wants/{name}": f"/lib/{name}"} if self.at_boot[name] else {}
        return Manager(name, self.running[name], links=links, at_boot=bool(links))

    def perform(self, operation):
        verb, name, *_ = operation.purpose.split()
        if isinstance(operation, ManagerSwap):
            self.running[name] = operation.starts
        elif name in MANAGERS:
            self.at_boot[name] = verb == "enable"
        else:
            super().perform(operation)

    @property
    def everything(self):
        return super().everything, self.observe().managers


states = st.dictionaries(st.sampled_from(list(MANAGERS)), st.tuples(st.booleans(), st.booleans()))


@given(states, st.sampled_from(["ENABLED=yes\n", 'A=b\r\nENABLED="YES"\r\n', "ENABLED=no\nexport ENABLED=yes # on"]))
def test_all_go_off_and_come_back_as_each_was(managers, settings):
    host = ManagedModel(managers, settings)
    found = host.everything
    move = host.converge("disabled", *RISKS).plan
    assert not any(one.in_use for one in host.observe().managers.values())
    assert not [one for one in move.operations[move.on_trial :] if isinstance(one, ManagerSwap)]
    # A boot before the confirmation must find the firewall on.
    assert not [one for one in move.operations[: move.on_trial] if isinstance(one, SetFile) or "disable" in one.purpose]
    host.converge("original")
    assert host.everything == found


@given(states, st.sets(st.sampled_from(RISKS[1:])))
def test_none_goes_without_its_risk(managers, risks):
    host = ManagedModel(managers)
    used = {name for name, one in host.observe().managers.items() if one.in_use}
    if "fail2ban" in used and "lost_bans" not in risks:
        with pytest.raises(Refusal, match="add lost_bans"):
            host.converge("disabled", "open_firewall", *risks)
        return
    warnings = " ".join(host.converge("disabled", "open_firewall", *risks).plan.warnings)
    stays = "nftables.service" in used and "native_firewall" not in risks
    left = [name for name, one in host.observe().managers.items() if one.in_use]
    assert left == ["nftables.service"] * stays
    assert ("nftables.service stays on" in warnings) == stays


@pytest.mark.parametrize("owner", ["kube-proxy", "owner-sshguard"])
def test_a_manager_does_not_answer_for_another_programs_chains(owner):
    host = ManagedModel({"ufw": (True, True)}).edit((CASES / f"{owner}.rules").read_text())
    with pytest.raises(Refusal, match="managed by"):
        plan(host.observe(), Request("disabled", {"accept": RISKS}), Record())


@given(st.lists(st.sampled_from(["f2b-sshd", "fail2ban-web"]), unique=True), st.booleans())
def test_bans_are_left_out_and_nothing_else_is(jails, with_set):
    own = '-A INPUT -m comment --comment "not -j f2b-sshd" -j DROP\n'
    theirs = "".join(f":{one} - [0:0]\n-A INPUT -j {one}\n-A {one} -s 203.0.113.1/32 -j REJECT\n" for one in jails)
    theirs += "-A INPUT -m set --match-set f2b-sshd src -j REJECT\n" * with_set
    with_bans, plain = (dump.parse(RULES.replace("-A", f"{more}{own}-A"), "test") for more in (theirs, ""))
    assert bans.left_out({"iptables-nft": with_bans}) == {"iptables-nft": plain}


@given(st.sets(words), st.sets(words), st.sampled_from(["", " (active)"]))
def test_firewallds_configurations_differ_by_their_entries_and_not_by_their_order(runtime, permanent, mark):
    def listing(ports, head):
        return f"web{head}\n  target: default\n  ports: {' '.join(ports)}\n  rich rules: \n\n"

    found = firewalld.differences(
        firewalld.parse(listing(sorted(runtime), mark)), firewalld.parse(listing(sorted(permanent, reverse=True), ""))
    )
    assert sorted(line.split()[2] for line in found) == sorted(runtime ^ permanent)


@pytest.mark.parametrize(
    ("zone", "counts"), [("dmz (active)", True), ("dmz", True), ("public (default)", False), ("docker", False)]
)
def test_an_interface_counts_where_nothing_would_put_it_back_into_its_zone(zone, counts):
    assert bool(firewalld.parse(f"{zone}\n  interfaces: eth0\n")) == counts


@pytest.mark.parametrize(("source", "is_ban"), [("203.0.113.7", True), ("0.0.0.0/0", False)])
def test_only_a_rich_rule_against_one_address_can_be_a_ban(source, is_ban):
    assert bans.is_ban(f'public: rule family="ipv4" source address="{source}" reject (runtime only)') == is_ban


@given(st.dictionaries(words, st.lists(words, max_size=3)), st.data())
def test_only_the_missing_ipsets_are_made_again(sets, data):
    texts = {
        name: f"create {name} hash:ip\n" + "".join(f"add {name} {one}\n" for one in entries)
        for name, entries in sets.items()
    }
    found = Plan()
    ipsets.remember(found, ipsets.Sets(saved=ipsets.parse("".join(texts.values()) + "create f2b-sshd hash:ip\n")))
    left = [name for name in sets if data.draw(st.booleans())]
    script = "".join(one.stdin for one in ipsets.making_missing(ipsets.Sets(left), Record(found=found.found)))
    assert script == "".join(text for name, text in texts.items() if name not in left)
