"""A role's argument_specs name all that its code reads."""

import re

import pytest

from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._change.role import RoleJob
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.synthetic.calls import LoadSettings
from tests.support import documentation
from tests.support.distribution import ROOT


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
