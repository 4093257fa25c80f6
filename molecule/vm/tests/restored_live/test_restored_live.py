"""A restore with no leave to reboot: all is back but the mitigations, and the auditing of what has started at boot."""

import pytest

from tests.support.real_host import outcomes


@pytest.fixture(scope="module", autouse=True)
def restore(vm):
    """Not a side effect of the scenario, since a restore that is pending fails."""
    return vm.play("restore", hotpath_allow_restart=True)


def test_it_fails_and_names_the_reboot_and_what_is_not_audited(restore):
    assert (restore.returncode != 0, outcomes(restore)) == (True, {"pending": "vm"})
    summary = restore.stdout.rpartition("Print the summary")[2]
    assert ("reboot" in summary, "ssh.service" in restore.stdout) == (True, True)


def test_etc_and_the_rules_are_back_and_only_the_reboot_is_journalled(vm):
    now, found = vm.as_found("snapshot", vm.snapshot)
    assert now[:-2] == found[:-1]
    assert now[-2:] == ["cpu_mitigations.json", "syscall_audit.json"]


def test_the_api_is_audited_again(vm):
    assert vm.audits_the_api()


def test_the_firewall_guards(vm_firewall):
    assert vm_firewall() == "guarded"
