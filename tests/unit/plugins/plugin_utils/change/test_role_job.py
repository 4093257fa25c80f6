import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.role import RoleJob
from plugins.plugin_utils._input.variables import Variables
from tests.unit.model_host import RESTARTS, ModelHost, perform


def role(host, **typed):
    return perform(RoleJob.read("seccomp", Variables(typed)), host)


def test_without_a_state_a_role_only_gathers_its_facts():
    host = ModelHost()
    assert (role(host, seccomp_state=""), [call[0] for call in host.calls]) == ({}, ["gather_facts"])


def test_a_role_says_what_is_pending_and_what_allows_it():
    answer = role(ModelHost(seccomp=RESTARTS), seccomp_state="disabled")
    assert (answer["result"]["changed"], answer["needs"]) == (True, "a restart of api (hotpath_allow_restart=true)")


def test_a_role_has_the_same_rollback_and_refusals_as_apply():
    host = ModelHost()
    host.ailment = lambda in_force: in_force and "unhealthy"
    assert "were undone" in role(host, seccomp_state="disabled", hotpath_health_url="http://api/")["failure"]
    host.refusals["seccomp"] = "No."
    with pytest.raises(Refusal, match="seccomp: No"):
        role(host, seccomp_state="disabled")
    assert host.switched == set()


def test_a_role_leaves_an_exception_alone_and_says_so_but_still_undoes_it():
    host = ModelHost()
    assert (role(host, seccomp_state="disabled", hotpath_skip="seccomp"), host.switched) == ({}, set())
    assert "hotpath_skip" in host.shown[0]["warnings"][0]
    role(host.having(seccomp="disabled"), seccomp_state="original", hotpath_skip="seccomp")
    assert host.switched == set()
