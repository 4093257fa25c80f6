"""What only a kernel of its own can show: its modules. Each test leaves the machine as it was found."""

import re

import pytest

FIREWALL_MODULE = re.compile(r"(ip6?_?tables?|x_tables|xt_|nf_|nft_)")
# An emulated CPU on a busy machine can take longer than the default to confirm.
PATIENT = {"confirm_timeout": 3600}
OPEN = {"state": "disabled", "accept": "open_firewall", **PATIENT}


def modules(vm):
    return {name for name in vm.sh("cut -d' ' -f1 /proc/modules").split() if FIREWALL_MODULE.match(name)}


@pytest.fixture(autouse=True)
def ends_as_found(vm):
    before = vm.snapshot()
    yield
    assert vm.snapshot() == before


@pytest.fixture
def legacy(vm):
    """The same firewall in legacy iptables."""
    each = "for tool in iptables ip6tables; do update-alternatives {}; done; netfilter-persistent start"
    vm.sh(each.format("--set $tool /usr/sbin/$tool-legacy") + "; nft flush ruleset")
    yield
    flush = "for tool in iptables ip6tables; do printf '*filter\\n:INPUT ACCEPT\\n:FORWARD ACCEPT\\nCOMMIT\\n'"
    vm.sh(each.format("--auto $tool") + f"; {flush} | sed 's/ACCEPT/& [0:0]/' | $tool-legacy-restore; done")


def test_disabled_unloads_and_blocks_and_original_brings_all_back(vm, vm_firewall, legacy):
    rules = vm.iptables_rules()
    vm.sh("modprobe nf_conntrack_ftp; sysctl net.netfilter.nf_conntrack_max=123456")
    loaded = modules(vm)
    assert {"iptable_filter", "ip6table_filter", "nf_conntrack", "nf_tables"} <= loaded
    fact = vm.fact("netfilter")
    assert set(fact["modules"]) >= loaded == modules(vm)

    result = vm.switch("netfilter", **OPEN, block_modules=True)
    assert (modules(vm), result["after"]["hooks"], vm_firewall()) == (set(), [], "open")
    assert set(result["kept_modules"]) <= {"nfnetlink"}

    vm.reboot()
    assert vm.sh("systemctl is-system-running") == "running"
    fact = vm.fact("netfilter")
    assert (fact["summary"], fact["drifted"], fact["connection_tracking"]["loaded"]) == ("none", False, False)
    assert vm.infra.run("iptables -L").rc != 0
    assert (modules(vm) - {"x_tables"}, vm_firewall()) == (set(), "open")

    vm.switch("netfilter", state="original", **PATIENT)
    assert (vm.iptables_rules(), vm_firewall()) == (rules, "guarded")
    assert vm.sh("sysctl -n net.netfilter.nf_conntrack_max") == "123456"
    assert "nf_conntrack_ftp" in modules(vm)


def test_modules_that_others_need_stay_and_looking_loads_none(vm):
    vm.sh("nft add table inet theirs; nft add chain inet theirs c '{ type filter hook input priority 0; }'")
    vm.sh("nft add rule inet theirs c ct state invalid drop")
    theirs = vm.sh("nft list table inet theirs")
    result = vm.switch("netfilter", **OPEN, block_modules=True)
    assert "the table inet theirs" in result["kept_modules"]["nf_conntrack"]
    assert "inet theirs" in result["warned"]
    assert vm.sh("nft list table inet theirs") == theirs
    assert "nf_" not in vm.sh("cat /etc/modprobe.d/hotpath-netfilter.conf")

    # A policy alone does not hold its module, so the kernel would let this firewall vanish.
    vm.sh("nft delete table inet theirs; ip netns add guest; ip netns exec guest iptables-nft -P INPUT DROP")
    assert "/run/netns/guest" in vm.switch("netfilter", **OPEN)["kept_modules"]["nf_tables"]
    assert "-P INPUT DROP" in vm.sh("ip netns exec guest iptables-nft -S; ip netns delete guest")

    vm.switch("netfilter", **OPEN)
    assert modules(vm) == set()
    assert vm.fact("netfilter")["summary"] == "none"
    vm.switch("netfilter", "--check", state="nftables")
    assert modules(vm) == set()
    vm.switch("netfilter", state="original", **PATIENT)
