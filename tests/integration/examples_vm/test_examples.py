import pytest

from tests.support import documentation
from tests.support.real_examples import NEED_A_KERNEL, check_first_command, check_module, check_role

NEXT_BOOT = "grep vmlinuz /boot/grub/grub.cfg"


@pytest.mark.parametrize("name", sorted(NEED_A_KERNEL.intersection(documentation.MODULES)))
def test_a_modules_examples(vm, tmp_path, name):
    check_module(vm, tmp_path, name)


@pytest.mark.parametrize("name", sorted(NEED_A_KERNEL.intersection(documentation.ROLES)))
def test_a_roles_example(vm, tmp_path, name):
    check_role(vm, tmp_path, name)


@pytest.mark.manual("syscall_audit.md#syscall_audit", "cpu_mitigations.md")
def test_the_commands_on_the_switches_pages(vm, reader):
    """It comes last, since the way back would only cost another boot."""
    for name in ("syscall_audit", "cpu_mitigations"):
        check_first_command(vm, reader, name)
    assert (vm.audits_the_api(), vm.vulnerabilities()["spectre_v1"].startswith("Vulnerable")) == (False, True)
    assert vm.sh(NEXT_BOOT).count("nospectre_v1") > 0
    vm.sh(reader.take("cpu_mitigations.md#undoing-it-by-hand").text)
    assert vm.sh(NEXT_BOOT).count("nospectre_v1") == 0
