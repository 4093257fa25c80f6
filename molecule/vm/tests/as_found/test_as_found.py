"""Runs on the fresh host, and after restore with its reboot."""


def test_etc_and_the_rules_are_as_found_and_there_is_no_journal(vm):
    now, found = vm.as_found("snapshot", vm.snapshot)
    assert now == found
    assert not vm.exists("/var/lib/hotpath")


def test_the_boot_menu_is_as_found(vm):
    now, found = vm.as_found("menu", lambda: vm.sh("cat /boot/grub/grub.cfg"))
    assert now == found


def test_the_mitigations_are_as_found(vm):
    now, found = vm.as_found("vulnerabilities", vm.vulnerabilities)
    assert now == found
    assert now["spectre_v1"].startswith("Mitigation")
    assert now["spectre_v2"].startswith("Mitigation")


def test_the_api_is_audited(vm):
    assert vm.sh("auditctl -l") == "No rules"
    assert vm.audits_the_api()


def test_nft_backed_iptables_guards_the_host(vm, vm_firewall):
    assert "nf_tables" in vm.sh("iptables --version")
    assert len(vm.iptables_rules()) == 1007
    assert vm_firewall() == "guarded"
