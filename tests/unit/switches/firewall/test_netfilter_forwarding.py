"""A host that forwards, and loses the rules that limited what it routes."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Plan, Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall import forwarding, forwarding_plan, kernel
from plugins.module_utils._switches.firewall.forwarding import KEYS, REDIRECTS, SYSCTL_FILE, Forwarding, SysctlSwap
from tests.unit.switches.firewall.model import MOVES, RISKS, RULES, Model

CLOSED = RULES.replace(":INPUT", ":FORWARD DROP [0:0]\n:INPUT")
ROUTER = CLOSED.replace("COMMIT", "-A FORWARD -i wg0 -j ACCEPT\nCOMMIT")
ETH0 = "net.ipv4.conf.eth0.forwarding"
ON = {KEYS["ip"]: "1", ETH0: "1", REDIRECTS: "0"}


class Router(Model):
    def __init__(self, rules=CLOSED, settings=ON, at_boot=True):
        super().__init__(rules)
        self.sysctls, self.at_boot = dict(settings), {KEYS["ip"]: "1"} if at_boot else {}
        self.files[SYSCTL_FILE] = None

    def observe(self):
        now = Forwarding({"ip": dict(self.sysctls)}, self.at_boot, self.files[SYSCTL_FILE])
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
        self.set(KEYS["ip"], "1" if self.at_boot and not self.files[SYSCTL_FILE] else "0")
        return super().reboot()

    @property
    def routes(self):
        return self.sysctls[ETH0] == "1" and not self.in_force


@given(st.booleans(), st.lists(st.tuples(st.sampled_from([*MOVES, "original"]), st.integers(1, 14), st.booleans())))
def test_no_move_interruption_or_boot_makes_the_host_route(at_boot, calls):
    host = Router(at_boot=at_boot)
    for state, most, reboots in calls:
        for number, _ in enumerate(host.operations(state), 1):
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
    with pytest.raises(Refusal, match=r"-P FORWARD DROP.*'sysctl -w net.ipv4.ip_forward=0'.*add open_routing"):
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
    live = replace(observed.live, native=[kernel._native("inet", "filter", [{"chain": chain}])])
    assert bool(purposes(replace(observed, live=live), ["inet filter"] * goes)) == (goes and policy == "drop")
