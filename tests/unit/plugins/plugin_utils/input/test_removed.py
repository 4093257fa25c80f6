"""A run that relies on a removed variable is refused while its variables are read, and so before any call."""

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.admission import Order
from plugins.plugin_utils._change.role import RoleJob
from plugins.plugin_utils._input.variables import Variables

SUCCESSORS = {
    "seccomp_recreate_tasks": "hotpath_recreate_tasks",
    "seccomp_container": "hotpath_container.name",
    "seccomp_security_opts": "hotpath_container.security_opts",
}


@pytest.mark.parametrize(
    ("read", "subject"), [(RoleJob.read, "seccomp"), (Order.read, "apply"), (Order.read, "restore")]
)
@pytest.mark.parametrize(("name", "successor"), SUCCESSORS.items())
def test_one_that_is_set_is_refused_with_its_successor(read, subject, name, successor):
    with pytest.raises(Refusal, match=f"^{name} .*{successor}"):
        read(subject, Variables({"seccomp_state": "disabled", name: "set"}))
    assert read(subject, Variables({"seccomp_state": "disabled", name: None}))


@pytest.mark.parametrize("name", ["seccomp_container", "seccomp_security_opts"])
def test_tasks_that_use_one_are_refused_until_they_use_its_successor(tmp_path, name):
    tasks = tmp_path / "recreate.yml"
    variables = Variables({"hotpath_recreate_tasks": str(tasks)})
    tasks.write_text(f"- command: deploy {{{{ {name} }}}}\n")
    with pytest.raises(Refusal, match=f"^{name} .*{tasks}.*{SUCCESSORS[name]}"):
        Order.read("restore", variables)
    tasks.write_text(f"# Was {name}.\n- command: deploy {{{{ {SUCCESSORS[name]} }}}} {{{{ seccomp_containers }}}}\n")
    assert Order.read("restore", variables).policy.recreate_tasks == str(tasks)
