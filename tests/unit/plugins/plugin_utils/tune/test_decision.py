"""What decision.yml holds, and what apply makes of it."""

import pytest
import yaml

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input import requests
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.decision import decision, decision_text
from plugins.plugin_utils._tune.log.model import Moved, Moving
from plugins.plugin_utils._tune.log.standing import Standing
from tests.support.tunings import Tuning, canary, each_pays
from tests.unit.model_host import REBOOTS, ModelHost

ENDS = ("estimate", "low", "high")
NO_NAMES = {"seccomp_containers": [], "seccomp_engines": []}


def decided(**canaries):
    tuning = Tuning(**{name: one.asking(hotpath_pairs=2) for name, one in canaries.items()}).run()
    return decision(tuning.standing)


def applied(name, inventory, extra):
    variables = Variables(inventory | extra)
    return requests.parameters(name, requests.to_apply(variables).states[name], variables)


def test_only_canaries_of_one_kind_are_pooled_and_the_decision_holds_what_all_kept():
    tuning = Tuning(a=canary(), b=canary(), c=canary(host=ModelHost({"cpu_model": "EPYC"})))
    standing = tuning.run(lambda name, on: each_pays(name, on.keys() - {"netfilter"} if name == "c" else on)).standing
    pools = [one.evidence["seccomp"].pooled_with for one in standing.canaries.values()]
    assert pools == [["a", "b"], ["a", "b"], ["c"]]
    written = yaml.safe_load(decision_text(standing))
    assert written == {
        "hotpath_decision": {
            "end_mark": written.pop("hotpath_end_mark"),
            "version": 2,
            "finished": True,
            "measured_on": [{"cpu_model": model, "kernel": "6.12.0-1-amd64"} for model in ("EPYC", "Xeon")],
            "rejected": ["netfilter"],
            "accepted": {"seccomp": ["x"]},
            "adds": {},
            "own_steps": {},
            # The total of a and b is not that of this decision.
            "gains": [{"canaries": ["c"], "objective": "throughput", "gain_percent": dict.fromkeys(ENDS, 20)}],
        },
        "seccomp_state": "disabled",
        "seccomp_services": [],
        **NO_NAMES,
    }
    assert "  rejected:\n    - netfilter\n" in decision_text(standing), "ansible-lint wants lists indented"


@pytest.mark.parametrize(
    ("other", "services", "accepted"),
    [
        ({"seccomp_services": ["b", " a"]}, {"seccomp_services": ["a", "b"]}, {"seccomp": ["x"]}),
        ({"seccomp_services": ["c"]}, {}, {"seccomp": ["x"]}),
        ({"seccomp_services": ["a", "b"], "hotpath_accept": []}, {"seccomp_services": ["a", "b"]}, {}),
    ],
)
def test_a_hosts_own_names_do_not_reject_a_step(other, services, accepted):
    variables = decided(a=canary("seccomp", seccomp_services=["a", "b"]), b=canary("seccomp", **other))
    about = variables.pop("hotpath_decision")
    assert (about["rejected"], about["accepted"]) == ([], accepted)
    assert variables == {"seccomp_state": "disabled", **services, **NO_NAMES}


def test_a_step_in_hand_is_not_kept_and_an_unfinished_decision_is_not_applied():
    log = Tuning(a=canary("netfilter"), b=canary("netfilter")).run().results.log
    assert log[-3:-1] == [Moving("b", ("netfilter",)), Moved("b", ("netfilter",))]
    for unfinished in (Standing.of(log[:-2]), Tuning(a=canary()).killed(8 + 2).standing):
        variables = decision(unfinished)
        assert list(variables) == ["hotpath_decision"]
        with pytest.raises(Refusal, match="has not finished"):
            requests.to_apply(Variables(variables | {"netfilter_state": "nftables"}))
    assert requests.to_apply(Variables(decision(Standing.of(log)))).states == {"netfilter": "nftables"}


@pytest.mark.parametrize(("measured", "kept"), [(["mds"], ["meltdown", "mds"]), ([], ["meltdown"])])
def test_a_decision_never_removes_a_protection_that_a_host_keeps(measured, kept):
    variables = decided(a=canary("cpu_mitigations", ModelHost(cpu_mitigations=REBOOTS), cpu_mitigations_keep=measured))
    assert "cpu_mitigations_keep" not in variables
    assert variables["hotpath_decision"]["adds"] == ({"cpu_mitigations_keep": measured} if measured else {})
    own = {"cpu_mitigations_keep": ["meltdown"], "cpu_mitigations_vulnerabilities": ["spectre_v2"]}
    parameters = applied("cpu_mitigations", own, variables)
    assert (parameters["keep"], parameters["vulnerabilities"]) == (kept, ["spectre_v2"])
    assert applied("cpu_mitigations", {}, variables)["keep"] == measured


def test_empty_and_false_options_go_out_in_place_of_the_inventorys_unmeasured_ones():
    variables = decided(a=canary("netfilter"))
    assert (variables["netfilter_untracked_ports"], variables["netfilter_block_modules"]) == ([], False)
    parameters = applied("netfilter", {"netfilter_untracked_ports": [80], "netfilter_block_modules": True}, variables)
    switch = SWITCHES["netfilter"]
    assert switch.all_options(switch.request(parameters).options) == {"untracked_ports": [], "block_modules": False}


@pytest.mark.parametrize(
    ("key", "slip"),
    [
        ("rejected", "rejcted"),
        ("rejected", "Rejected"),
        ("finished", "finshed"),
        ("measured_on", "measured-on"),
        ("accepted", "accept"),
        ("adds", "add"),
        ("own_steps", "own_step"),
        ("version", "verison"),
    ],
)
def test_a_near_miss_of_a_key_is_named_and_a_key_of_the_users_own_is_not(key, slip):
    variables = decided(a=canary("seccomp"))
    about = variables["hotpath_decision"]
    about["ticket"] = "OPS-7"
    assert requests.to_apply(Variables(variables)).states == {"seccomp": "disabled"}
    about[slip] = about.pop(key)
    with pytest.raises(Refusal, match=f"^'{slip}' under hotpath_decision in decision.yml is not one of .*{key}"):
        requests.to_apply(Variables(variables))
