"""After restore, before its reboot: all but the mitigations are back."""


def test_etc_and_the_rules_are_back_and_only_the_reboot_is_journalled(vm):
    now, found = vm.as_found("snapshot", vm.snapshot)
    assert now[:-1] == found[:-1]
    assert now[-1] == "cpu_mitigations.json"


def test_the_api_is_audited_and_filtered_again(vm):
    assert vm.audits_the_api()
    assert vm.seccomp_modes() == {"2"}


def test_the_firewall_guards(vm_firewall):
    assert vm_firewall() == "guarded"
