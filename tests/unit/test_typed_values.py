"""Variables and decision.yml, as people type and edit them."""

import pytest
import yaml

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils import _results, _settings

STATES = {"seccomp": "disabled", "netfilter": "nftables"}


def to_apply(edit):
    return _results.to_apply(STATES, yaml.safe_load(f"version: 1\n{edit}"))


def test_a_truth_is_read_as_ansibles_options_read_it():
    assert all(_settings.truth(typed, "x") for typed in (True, "Y", "yes", "On", "TRUE", "t", 1, "1"))
    assert not any(_settings.truth(typed, "x") for typed in (False, "N", "no", "Off", "False", 0, "0", "", None))
    with pytest.raises(Refusal, match="x must be true or false, and is 'maybe'"):
        _settings.truth("maybe", "x")


@pytest.mark.parametrize("rejected", ["[seccomp]", "seccomp", "[Seccomp]", "' seccomp, '"])
def test_a_rejected_step_stays_out_however_it_is_typed(rejected):
    assert to_apply(f"rejected: {rejected}") == {"netfilter": "nftables"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("rejected: [secomp]", "'secomp' under rejected"),
        ("measured_on: {cpu_model: A, kernel: 6.12.0}", "must be a list"),
        ("measured_on: 6", "must be a list"),
        ("measured_on: [{cpu_model: A, kernel: 6.10}]", "Quote a kernel"),
    ],
)
def test_a_slip_in_the_decision_is_named(edit, cause):
    with pytest.raises(Refusal, match=cause):
        to_apply(edit)
