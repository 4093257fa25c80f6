"""From the variables and decision.yml, as people edit it, to what each switch is asked."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._codec import decode, plain
from plugins.plugin_utils._input import old_decisions, requests
from plugins.plugin_utils._input.decision import ADDED_TO, Decision, decision_in
from plugins.plugin_utils._input.variables import Variables
from tests.support import documentation

STATES = {"netfilter_state": "nftables", "seccomp_state": "disabled"}


def edited(text, **typed):
    return Variables(STATES | typed | {"hotpath_decision": yaml.safe_load(text)})


def parameters(name, **typed):
    return requests.parameters(name, SWITCHES[name].fast_state, Variables(typed))


@pytest.mark.parametrize("name", SWITCHES)
def test_the_playbooks_read_variables_as_the_roles_defaults_do(name):
    unset, switch = parameters(name), SWITCHES[name]
    shared = {"services": ["api"], "accept": ["x"], "health_url": "http://api/", "health_retries": 0}
    shared["health_validate_certs"] = False
    asked = parameters(name, **{f"hotpath_{option}": value for option, value in shared.items()})
    for option in switch.public_options.keys() - {"state"}:
        default = documentation.defaults(name)[f"{name}_{option}"]
        if str(default).startswith(f"{{{{ hotpath_{option} |"):
            assert asked[option] == shared[option]
        else:
            assert asked[option] == unset[option] == (None if default == "" else default)


def test_a_roles_variable_beats_the_shared_one_even_when_empty():
    asked = parameters("seccomp", hotpath_services="api", hotpath_accept="a", seccomp_accept=[])
    assert (asked["services"], asked["accept"]) == (["api"], [])
    asked = parameters("netfilter", hotpath_health_retries=3, netfilter_health_retries=0, netfilter_confirm_timeout="0")
    assert (asked["health_retries"], asked["confirm_timeout"]) == (0, 0)


@pytest.mark.parametrize(
    ("option", "typed"), [("confirm_timeout", 2), ("untracked_ports", "http"), ("external_health_url", "lb/?token=t0")]
)
def test_a_bad_option_is_named_before_any_host_is_asked(option, typed):
    with pytest.raises(Refusal, match=option) as refusal:
        parameters("netfilter", **{f"netfilter_{option}": typed})
    assert "t0" not in str(refusal.value)


def test_switches_are_applied_in_the_registers_order():
    assert list(requests.to_apply(Variables(STATES)).states) == ["seccomp", "netfilter"]


@pytest.mark.parametrize("version", [1, 2, "'2'"])
@pytest.mark.parametrize("rejected", ["[seccomp]", "seccomp", "[Seccomp]", "' seccomp, '"])
def test_a_rejected_step_stays_out_however_it_is_typed_and_whatever_the_inventory_says(version, rejected):
    assert requests.to_apply(edited(f"version: {version}\nrejected: {rejected}")).states == {"netfilter": "nftables"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("rejected: [secomp]", "'secomp' under rejected"),
        ("rejcted: [seccomp]", "'rejcted' under hotpath_decision"),
        ("measured_on: {cpu_model: A, kernel: 6.12.0}", "must be a list"),
        ("measured_on: 6", "must be a list"),
        ("measured_on: [{cpu_model: A, kernel: 6.10}]", "Quote a kernel"),
        ("accepted: [open_firewall]", "must name the risks by role"),
        ("adds: {seccomp_services: [api]}", "'seccomp_services' under adds"),
        ("finished: no", "has not finished"),
        ("{version: 3, new_key: 1}", "format version 3, and this release reads up to 2"),
        ("decision.yml", "-e @decision.yml"),
    ],
)
def test_a_slip_in_the_decision_is_named(edit, cause):
    with pytest.raises(Refusal, match=cause):
        requests.to_apply(edited(edit))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("own", "accepted"), [([], []), ("Lost_NAT, b", ["lost_nat", "b"])])
def test_a_host_accepts_only_the_risks_on_its_own_list_whatever_the_canary_accepted(version, own, accepted):
    risks = "{netfilter: open_firewall, cpu_mitigations: [virtual_machines]}"
    variables = edited(f"version: {version}\naccepted: {risks}", hotpath_accept=own)
    for name, switch in SWITCHES.items():
        assert requests.parameters(name, switch.fast_state, variables)["accept"] == accepted


@pytest.mark.parametrize(("version", "keep", "warnings"), [(1, ["mds"], 1), (1, [], 0), (2, ["mds"], 0)])
def test_only_a_first_decision_may_have_replaced_the_protections_that_a_host_keeps(version, keep, warnings):
    found = old_decisions.warnings(edited(f"version: {version}\nrejected: []", cpu_mitigations_keep=keep))
    assert ["adds: {cpu_mitigations_keep: [...]}" in warning for warning in found] == [True] * warnings


words = st.lists(st.text("abc_", min_size=1), max_size=3)
decisions = st.builds(
    Decision,
    st.booleans(),
    st.lists(st.fixed_dictionaries({"cpu_model": st.text(), "kernel": st.text()}), max_size=2),
    st.lists(st.sampled_from(list(SWITCHES))),
    st.dictionaries(st.sampled_from(list(SWITCHES)), words),
    st.dictionaries(st.sampled_from(ADDED_TO), words),
)
keys = st.sampled_from([*SWITCHES, *ADDED_TO, "kernel", 1])
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | keys,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


@given(decisions, st.sampled_from(list(vars(Decision()))), anything)
def test_a_decision_is_read_back_and_any_edit_gives_a_sound_one_or_a_refusal(decision, key, edit):
    assert decision_in(Variables({"hotpath_decision": plain(decision)})) == decision
    try:
        read = decision_in(Variables({"hotpath_decision": plain(decision) | {key: edit}}))
    except Refusal as refusal:
        assert key in str(refusal)
    else:
        assert decode(Decision, plain(read)) == read
        assert vars(read) | {key: None} == vars(decision) | {key: None}
