"""A host that forwards, and loses the rules that limited what it routes."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import VerificationError
from plugins.module_utils._core.plan import Plan, Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall.live import forwarding, forwarding_plan
from plugins.module_utils._switches.firewall.live.forwarding import KEYS, REDIRECTS, SYSCTL_FILE, Forwarding, SysctlSwap
from plugins.module_utils._switches.firewall.managers.installed import Outcome
from plugins.module_utils._system.netfilter import reader
from tests.unit.plugins.module_utils.switches.firewall.model import MOVES, RISKS, RULES, SAVED, Model, refused
from tests.unit.plugins.module_utils.switches.firewall.test_netfilter_managers import ManagedModel

CLOSED = RULES.replace(":INPUT", ":FORWARD DROP [0:0]\n:INPUT")
ROUTER = CLOSED.replace("COMMIT", "-A FORWARD -i wg0 -j ACCEPT\nCOMMIT")
ETH0 = "net.ipv4.conf.eth0.forwarding"
ON = {KEYS["ip"]: "1", ETH0: "1", REDIRECTS: "0"}


class Router(Model):
    def __init__(self, rules=CLOSED, settings=ON, at_boot=True):  # pylint: disable=dangerous-default-value
        super().__init__(rules)
        self.sysctls, self.boot_sysctls = dict(settings), {KEYS["ip"]: "1"} if at_boot else {}
        self.files[SYSCTL_FILE] = None

    def observe(self):
        now = Forwarding({"ip": dict(self.sysctls)}, self.boot_sysctls, self.files[SYSCTL_FILE])
        return replace(super().observe(), forwarding=now)

    def perform(self, operation):
        if not isinstance(operation, SysctlSwap):
            return super().perform(operation)
        names = {f"/proc/sys/{name.replace('.', '/')}": name for name in self.sysctls}
        proc = SimpleNamespace(
            read=lambda path: self.sysctls[names[path]], set_value=lambda path, value: self.set(names[path], value)
        )
        return forwarding.write(proc, operation.after)

    def set(self, name, value):
        """As the kernel does."""
        self.sysctls[name] = value
        if name == KEYS["ip"]:
            self.sysctls.update({ETH0: value, REDIRECTS: str(1 - int(value))})

    def reboot(self):
        self.set(KEYS["ip"], "1" if self.boot_sysctls and not self.files[SYSCTL_FILE] else "0")
        return super().reboot()

    @property
    def routes(self):
        return self.sysctls[ETH0] == "1" and not self.in_force


@given(st.booleans(), st.lists(st.tuples(st.sampled_from([*MOVES, "original"]), st.integers(1, 14), st.booleans())))
def test_no_move_interruption_or_boot_makes_the_host_route(at_boot, calls):
    host = Router(at_boot=at_boot)
    for state, most, reboots in calls:
        for number, dummy in enumerate(host.operations(state), 1):
            assert not host.routes
            if number == most:
                break
        assert not (reboots and host.reboot().routes)


@pytest.mark.parametrize("back", ["original", "nftables", "iptables_nft"])
@pytest.mark.parametrize("settings", [ON, {**ON, ETH0: "0", REDIRECTS: "1"}, {**ON, KEYS["ip"]: "0"}])
def test_forwarding_goes_and_comes_back_with_all_that_the_kernel_resets(back, settings):
    host = Router(settings=settings)
    assert "IPv4 forwarding is off" in " ".join(host.converge("disabled", *RISKS).plan.gives_up)
    assert host.sysctls == {KEYS["ip"]: "0", ETH0: "0", REDIRECTS: settings[REDIRECTS]}
    host.converge(back)
    assert (host.sysctls, host.files[SYSCTL_FILE]) == (settings, None)


def test_forwarding_that_its_owner_has_turned_off_since_stays_off():
    host = Router().switch("disabled").switch("nftables")
    host.set(KEYS["ip"], "0")
    host.switch("nftables").switch("disabled").switch("original")
    assert host.sysctls[ETH0] == "0"


def test_a_router_routes_for_everyone_only_by_name():
    host = Router(ROUTER)
    with refused("open_routing", "-P FORWARD DROP", "'sysctl -w net.ipv4.ip_forward=0'"):
        host.converge("disabled", *RISKS)
    assert "routes any IPv4 packet" in " ".join(host.converge("disabled", *RISKS, "open_routing").plan.gives_up)
    assert host.routes


def test_a_host_that_routed_everything_goes_on_doing_so():
    host = Router(RULES)
    host.converge("disabled", *RISKS)
    assert (host.sysctls, host.files[SYSCTL_FILE]) == (ON, None)


def purposes(observed, tables):
    move = Plan()
    forwarding_plan.turn_off(move, observed, {}, tables, Request("disabled"), Record())
    return [one.purpose for one in move.operations[: move.on_trial]]


@pytest.mark.parametrize(("policy", "goes"), [("drop", True), ("drop", False), ("accept", True)])
def test_a_native_table_counts_if_it_goes_with_its_manager(policy, goes):
    chain = {"family": "inet", "table": "filter", "name": "f", "type": "filter", "hook": "forward", "policy": policy}
    observed = Router("").observe()
    live = replace(observed.live, native=[reader.Native.of("inet", "filter", [{"chain": chain}])])
    assert bool(purposes(replace(observed, live=live), ["inet filter"] * goes)) == (goes and policy == "drop")


@pytest.mark.parametrize(("interface", "routes"), [("docker0", False), ("wg0", True)])
def test_what_a_native_table_forwards_for_docker_makes_no_router(interface, routes):
    """As firewalld has it."""
    table = {"family": "inet", "table": "firewalld"}
    chain = {**table, "name": "f", "type": "filter", "hook": "forward", "policy": "drop"}
    match = {"match": {"op": "==", "left": {"meta": {"key": "iifname"}}, "right": interface}}
    rule = {**table, "chain": "f", "handle": 1, "expr": [match, {"accept": None}]}
    observed = Router("").observe()
    live = replace(observed.live, native=[reader.Native.of("inet", "firewalld", [{"chain": chain}, {"rule": rule}])])
    with refused("open_routing") if routes else nullcontext():
        assert purposes(replace(observed, live=live), ["inet firewalld"]) == ["turn IPv4 forwarding off"]


@pytest.mark.parametrize("back", ["original", "nftables", "iptables_nft"])
@pytest.mark.parametrize("reboots", [False, True])
def test_forwarding_comes_back_wherever_the_way_back_was_killed(back, reboots):
    for most in range(1, len(Router().switch("disabled").plan(back).operations) + 1):
        host = Router().switch("disabled")
        list(islice(host.operations(back), most))
        (host.reboot() if reboots else host).switch(back)
        assert (host.sysctls[ETH0], host.files[SYSCTL_FILE]) == ("1", None)


def test_a_forwarding_interface_that_is_gone_holds_nothing_up():
    host = Router(settings={**ON, KEYS["ip"]: "0"}).switch("disabled")
    del host.sysctls[ETH0]
    next(host.operations("nftables"))
    assert not [one for one in host.plan("nftables").operations if isinstance(one, SysctlSwap)]


class ManagedRouter(Router, ManagedModel):
    def __init__(self, name):
        ManagedModel.__init__(self, {name: (True, True)})
        self.iptables, self.saved = Router().iptables, {SAVED["ip"]: ""}
        self.sysctls, self.boot_sysctls, self.files[SYSCTL_FILE] = dict(ON), {KEYS["ip"]: "1"}, None


@pytest.mark.parametrize("name", ["nftables.service", "ufw"])
@pytest.mark.parametrize("is_mended", [True, False])
def test_no_boot_forwards_until_the_return_of_a_manager_has_finished(name, is_mended):
    host = ManagedRouter(name)
    host.converge("disabled", *RISKS, "native_firewall")
    if name == "ufw":
        del host.running[name]
    else:
        host.outcomes[name] = Outcome({}, is_idle=True)
    for dummy in range(2):
        with pytest.raises(VerificationError, match="add unguarded_boot"):
            host.converge("original")
        assert host.reboot().sysctls[ETH0] == "0"
    if is_mended:
        host.outcomes, host.running[name] = {}, False
    host.converge("original", *([] if is_mended else ["unguarded_boot"]))
    assert (host.sysctls[ETH0], host.files[SYSCTL_FILE], host.record.exists) == ("1", None, False)
