"""The roles' argument_specs and the modules' documentation say all that the code reads, and say it alike."""

import re

import pytest

from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._change.role import RoleJob
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.synthetic.calls import LoadSettings
from tests.support import documentation
from tests.support.distribution import ROOT

# Our own actions give these to the modules.
NOT_ROLE_VARIABLES = {"alternation", "confirmation", "slices", "tuning"}


def options(role):
    return documentation.role(role)["options"]


def read_by_action(role):
    read = set()

    class Noting(Variables):
        def value(self, name):
            read.add(name)
            return super().value(name)

    state = SWITCHES[role].fast_state if role in SWITCHES else None
    variables = Noting({f"{role}_state": state, "benchmark_url": "http://api/", "groups": {"all": []}})
    if role in SWITCHES:
        RoleJob.read(role, variables)
    elif role == "benchmark":
        LoadSettings.read("api", variables)
    # These are a part of every switch's policy, and only some ever use them.
    unused = set() if role in SWITCHES and SWITCHES[role].recreates else {"hotpath_recreate_tasks"}
    return read - unused


def read_in_yaml(role):
    text = "".join(path.read_text() for path in (ROOT / "roles" / role).glob("[dtv]*/*.yml"))
    text = re.sub(r"(^| )#.*", "", text, flags=re.MULTILINE)
    return set(re.findall(rf"(?<![\w.])(?:hotpath|{role})_[a-z_]+", text)) - {f"{role}_result"}


@pytest.mark.parametrize("role", documentation.ROLES)
def test_a_role_declares_the_variables_that_it_reads(role):
    assert read_in_yaml(role)
    assert read_in_yaml(role) | read_by_action(role) <= set(options(role))
    assert read_in_yaml("switch") == {"hotpath_container"}, "which it sets for the user's tasks"


@pytest.mark.parametrize("role", documentation.ROLES)
def test_a_role_documents_the_defaults_that_it_has(role):
    literal = {name: value for name, value in documentation.defaults(role).items() if "{{" not in str(value)}
    own = {name: option for name, option in options(role).items() if name.startswith(f"{role}_")}
    assert {name: option["default"] for name, option in own.items() if "default" in option} == literal


@pytest.mark.parametrize("switch", SWITCHES)
def test_a_switch_role_takes_each_option_of_its_module(switch):
    for name, option in documentation.module(switch, "DOCUMENTATION")["options"].items():
        if name not in NOT_ROLE_VARIABLES:
            variable = options(switch)[f"{switch}_{name}"]
            assert all(variable.get(key) == option.get(key) for key in ("type", "elements", "choices")), name


def test_a_shared_variable_reads_the_same_in_every_role():
    """argument_specs can share no text between roles."""
    first = {}
    for role in documentation.ROLES:
        for name, option in options(role).items():
            assert first.setdefault(name, option) == option, f"{name} in {role}"


def test_a_shared_return_value_reads_the_same_in_every_switch():
    """ansible-core 2.18 takes no fragment in RETURN."""
    for name in ("before", "after", "changes", "gives_up", "pending", "previewed", "earlier_state"):
        first, *others = (documentation.module(switch, "RETURN")[name] for switch in SWITCHES)
        assert others == [first] * len(others), name
