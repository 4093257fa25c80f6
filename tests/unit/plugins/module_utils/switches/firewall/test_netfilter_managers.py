"""The pure parts of switching managers off. tests/integration/managers has the real ones."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import VerificationError
from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall.live import ipsets
from plugins.module_utils._switches.firewall.managers import bans, firewalld
from plugins.module_utils._switches.firewall.managers.installed import Manager, ManagerSwap, Outcome
from plugins.module_utils._switches.firewall.owners import MANAGERS
from plugins.module_utils._switches.firewall.planner import plan
from plugins.module_utils._system.netfilter import dump
from tests.unit.plugins.module_utils.switches.firewall.model import CASES, RULES, Model, refused

RISKS = ["open_firewall", "lost_bans", "native_firewall"]
SETTINGS = "/etc/ufw/ufw.conf"
words = st.text("abc019./-", min_size=1, max_size=6)


class ManagedModel(Model):
    def __init__(self, states, settings="ENABLED=yes\n"):
        super().__init__()
        self.running = {name: running for name, (running, dummy) in states.items()}
        self.at_boot = {name: at_boot for name, (dummy, at_boot) in states.items()}
        self.files[SETTINGS] = settings if self.at_boot.get("ufw") else "ENABLED=no\n"
        # What each one's start comes to, and the starts that the next look finds on trial.
        self.outcomes, self.returned = {}, {}

    def observe(self):
        returned, self.returned = self.returned, {}
        found = {
            one: replace(self._manager(one), returned=returned.get(one)) for one in MANAGERS if one in self.running
        }
        return replace(super().observe(), managers=found)

    def _manager(self, name):
        if name == "ufw":
            text = self.files[SETTINGS]
            return Manager(name, self.running[name], settings=(SETTINGS, text), at_boot="yes" in text.lower())
        links = {f"/wants/{name}": f"/lib/{name}"} if self.at_boot[name] else {}
        return Manager(name, self.running[name], links=links, at_boot=bool(links))

    def converge(self, state, *accept):
        """As under the timer, the live operations come first, and the rest is planned anew."""
        request = Request(state, {"accept": list(accept)})
        move = plan(self.observe(), request, self.record)
        if state == "original" and move.on_trial:
            self.record = self.record.expecting(request, move, [])
            for operation in move.operations[: move.on_trial]:
                self.perform(operation)
        return super().converge(state, *accept)

    def perform(self, operation):
        verb, name, *dummy = operation.purpose.split()
        if isinstance(operation, ManagerSwap):
            outcome = self.outcomes.get(name, Outcome())
            self.running[name] = operation.starts and not outcome.fault
            self.returned.update({name: outcome} if operation.starts else {})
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
        with refused("lost_bans"):
            host.converge("disabled", "open_firewall", *risks)
        return
    warnings = " ".join(host.converge("disabled", "open_firewall", *risks).plan.warnings)
    stays = "nftables.service" in used and "native_firewall" not in risks
    left = [name for name, one in host.observe().managers.items() if one.in_use]
    assert left == ["nftables.service"] * stays
    assert ("native_firewall" in warnings) == stays


@pytest.mark.parametrize("owner", ["kube-proxy", "owner-sshguard"])
def test_a_manager_does_not_answer_for_another_programs_chains(owner):
    host = ManagedModel({"ufw": (True, True)}).edit((CASES / f"{owner}.rules").read_text())
    with refused(None, {"kube-proxy": "Kubernetes", "owner-sshguard": "sshguard"}[owner]):
        plan(host.observe(), Request("disabled", {"accept": RISKS}), Record())


@given(st.lists(st.sampled_from(["f2b-sshd", "fail2ban-web"]), unique=True), st.booleans())
def test_bans_are_left_out_and_nothing_else_is(jails, with_set):
    own = '-A INPUT -m comment --comment "not -j f2b-sshd" -j DROP\n'
    own += '-A INPUT -s 203.0.113.9/32 -m comment --comment "was in --match-set f2b-sshd too often" -j DROP\n'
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


@pytest.mark.parametrize(
    ("rule", "is_ban"),
    [
        ('source address="203.0.113.7" port port="ssh" protocol="tcp" reject type="icmp-port-unreachable"', True),
        ('source address="203.0.113.8" port port="ssh" protocol="tcp" reject', False),
        ('source address="203.0.113.7" drop', False),
        ('source address="0.0.0.0/0" reject', False),
    ],
)
def test_a_rich_rule_is_a_ban_only_where_fail2ban_knows_its_address(rule, is_ban):
    assert bans.is_ban(f'public: rule family="ipv4" {rule} (runtime only)', ["203.0.113.7"]) == is_ban


def test_the_rule_of_the_xt_recent_action_is_left_out():
    rule = "-A INPUT -m recent --update --seconds 3600 --name f2b-sshd --mask 255.255.255.255 --rsource -j REJECT\n"
    with_ban, plain = ({"iptables-nft": dump.parse(RULES.replace("-A", f"{more}-A"), "test")} for more in (rule, ""))
    assert bans.left_out(with_ban) == plain


def test_a_rule_is_a_ban_if_it_names_a_banned_address_and_went_with_fail2ban():
    def having(*rules):
        return {
            "iptables-nft": dump.parse(RULES.replace("-A", "".join(f"-A INPUT {one}\n" for one in rules) + "-A"), "")
        }

    ban, own, flushed = "-s 203.0.113.7/32 -j REJECT", "-s 203.0.113.7/32 -j DROP", "-s 203.0.113.8/32 -j DROP"
    lifted = bans.lifted(having(ban, own, flushed), having(own), ["203.0.113.7"])
    assert bans.without(having(ban, own, flushed), lifted) == having(own, flushed)


@pytest.mark.parametrize("state", ["nftables", "iptables_nft", "disabled"])
@pytest.mark.parametrize("installed", [{}, {"fail2ban": (False, False)}])
def test_a_fail2ban_that_runs_elsewhere_is_not_sent_to_a_state_that_is_refused_too(state, installed):
    host = ManagedModel(installed).edit((CASES / "fail2ban.rules").read_text())
    with refused(None, "fail2ban.service") as refusal:
        host.converge(state, *RISKS)
    assert "state=disabled" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "outcome", "risk"),
    [
        ("nftables.service", Outcome({}, is_idle=True), "unguarded_boot"),
        ("nftables.service", Outcome({}, missing=["inet filter, chain input: drop"]), "unsaved_rules"),
        ("fail2ban", Outcome(is_idle=True), "unguarded_boot"),
        *((name, Outcome(fault="It broke."), "unguarded_boot") for name in MANAGERS if name != "firewalld"),
    ],
)
@pytest.mark.parametrize("is_mended", [True, False])
def test_a_return_that_does_not_protect_holds_up_no_other_and_ends_once_mended_or_accepted(
    name, outcome, risk, is_mended
):
    host = ManagedModel(dict.fromkeys(MANAGERS, (True, True)))
    host.converge("disabled", *RISKS)
    host.outcomes[name] = outcome
    for dummy in range(2):
        with pytest.raises(VerificationError, match=f"add {risk} to accept"):
            host.converge("original", *RISKS)
        assert host.record.exists
        assert all(host.running[one] and host.observe().managers[one].at_boot for one in MANAGERS if one != name)
    if is_mended:
        host.outcomes.clear()
    host.converge("original", *([] if is_mended else [risk]))
    assert not host.record.exists


def test_a_manager_that_is_gone_holds_up_no_other():
    host = ManagedModel({"ufw": (True, True), "fail2ban": (True, True)})
    host.converge("disabled", *RISKS)
    del host.running["fail2ban"]
    with pytest.raises(VerificationError, match=r"^fail2ban .*unguarded_boot"):
        host.converge("original")
    assert (host.running, host.record.exists) == ({"ufw": True}, True)


@pytest.mark.parametrize("state", ["nftables", "disabled"])
@pytest.mark.parametrize(("window", "size", "asks"), [("86400", 2, True), ("86400", 0, False), ("30", 2, False)])
def test_a_recent_list_is_named_and_one_that_lasts_needs_consent(state, window, size, asks):
    rules = f"-A INPUT -m recent --rcheck --seconds {window} --name bad --rsource -j DROP\n"
    rules += "-A INPUT -p tcp -m tcp --dport 23 -m recent --set --name bad --rsource -j DROP\n"
    observed = replace(Model(RULES.replace("-A", f"{rules}-A")).observe(), recent={"bad": size})
    accepted = ["open_firewall", "approximate_rate_limits"]
    if asks:
        with refused("lost_bans", "/proc/net/xt_recent/bad (2)"):
            plan(observed, Request(state, {"accept": accepted}), Record())
    move = plan(observed, Request(state, {"accept": accepted + ["lost_bans"] * asks}), Record())
    assert ("xt_recent/bad" in " ".join(move.gives_up)) == bool(size)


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
