"""A tuning of network_path: its parts, the load that must cross the device, and the hosts that the decision fits."""

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change import hardware
from plugins.plugin_utils._input.decision import decision_in
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report.terminal import announcements
from plugins.plugin_utils._tune.decision import decision
from tests.support.tunings import Tuning, sampling
from tests.unit.model_host import Effect, ModelHost

ENA = {"driver": "ena", "queues": 4, "cpus": 4}
WORTH = {"locality": 300, "reno": 0, "net.good": 100, "net.idle": 0}


def host(device="eth0", **other):
    return ModelHost(network_path=Effect(parts=tuple(WORTH), devices={device: ENA | other}))


def tuning(model=None, **variables):
    return Tuning(api=sampling("network_path", model or host(), hotpath_price_each="network_path", **variables))


def rate(dummy, settings):
    return 1000 + sum(WORTH[name] for name in settings.get("network_path", ("", []))[1])


def test_only_the_features_and_sysctls_that_pay_are_decided_on():
    standing = tuning().run(rate).standing
    decided = decision(standing)
    assert (decided["network_path_features"], decided["network_path_sysctls"]) == (["locality"], {"net.good": "1"})
    assert [part["is_set"] for part in decided["hotpath_decision"]["parts"]] == [True, False, True, False]
    assert [line.split("  ")[-1].strip() for line in announcements.verdict_table(standing)[2:4]] == ["set", "not set"]


@pytest.mark.parametrize("other", [{}, {"driver": "ixgbevf"}, {"queues": 2}, {"cpus": 8}])
def test_the_decision_fits_only_the_device_that_was_measured(other):
    decided = decision_in(Variables(decision(tuning().run(rate).standing)))
    survey = host("ens5", **other).survey({"network_path": {"state": "tuned"}})
    assert ("Its ens5 is" in hardware.mismatch(survey.machine, survey.devices, decided)) == bool(other)


def test_load_from_the_server_itself_is_refused_before_any_change():
    with pytest.raises(Refusal, match=r"eth0.*benchmark_clients"):
        tuning(benchmark_clients=[]).plan()


def test_load_through_another_device_gives_no_verdict():
    done = tuning(host("eth1")).run(rate)
    assert (done.failures, done.switched) == ([("api", "network_path")], {"api": set()})
    assert ("eth1" in done.problem, "network_path_interfaces" in done.problem) == (True, True)


def test_a_setting_that_the_driver_turns_out_to_refuse_is_not_measured():
    model = host()
    planned = tuning(model)
    done = planned.watch(lambda call, _: model.left_out.update({"it": "no"} if call == "switch" else {})).run(rate)
    assert ("it cannot be set" in done.problem, done.loads, done.switched) == (True, [], {"api": set()})
    assert done.again().run(rate).problem == ""
