import pytest

from tests.support import documentation
from tests.support.real_examples import NEED_A_KERNEL, check_first_command, check_module, check_role


@pytest.mark.parametrize("name", sorted(NEED_A_KERNEL.intersection(documentation.MODULES)))
def test_a_modules_examples(vm, tmp_path, name):
    check_module(vm, tmp_path, name)


@pytest.mark.parametrize("name", sorted(NEED_A_KERNEL.intersection(documentation.ROLES)))
def test_a_roles_example(vm, tmp_path, name):
    check_role(vm, tmp_path, name)


@pytest.mark.parametrize("name", ["cpu_mitigations", "syscall_audit"])
def test_the_command_on_a_switchs_page(vm, tmp_path, name):
    check_first_command(vm, tmp_path, name)
