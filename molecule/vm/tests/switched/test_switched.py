"""Runs before the reboot and after it."""


def test_the_api_is_not_audited(vm):
    assert vm.sh("auditctl -l") == "-a never,task"
    assert not vm.audits_the_api()


def test_nftables_alone_guards_the_host(vm, vm_firewall):
    assert vm.iptables_rules() == []
    assert "@addresses1" in vm.sh("nft list chain ip hotpath INPUT")
    assert "hook" not in vm.sh("nft list table ip filter 2>&1 || true")
    assert vm_firewall() == "guarded"


def test_no_unit_has_failed(vm):
    assert vm.sh("systemctl is-system-running") == "running"
