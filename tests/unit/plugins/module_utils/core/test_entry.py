from types import SimpleNamespace

import pytest

from plugins.module_utils._core.entry import result_of
from plugins.module_utils._core.lifecycle import Applied, Proposal
from plugins.module_utils._core.plan import Plan, Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.register import SWITCHES


@pytest.mark.parametrize("departures", [[], ["The saved rules have changed."]])
def test_the_fact_that_a_switch_returns_shows_the_drift_that_is_left(departures):
    request, plan = Request("nftables"), Plan(departures=departures)
    record = Record(request)
    outcome = Applied(Proposal(request=request, record=record, facts={}, plan=plan, undoes=False), {}, plan, record)
    result = result_of(SimpleNamespace(check_mode=False, _diff=False), SWITCHES["netfilter"], outcome)
    fact = result["ansible_facts"]["hotpath_netfilter"]
    assert (fact["drifted"], fact["problems"]) == (bool(departures), departures)
