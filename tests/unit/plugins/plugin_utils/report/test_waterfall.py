from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.plugin_utils._report.groups import groups
from plugins.plugin_utils._report.page.charts import waterfall
from tests.support.tunings import Tuning, sampling, simulate

API = sampling(hotpath_pairs=2, hotpath_profile=False, hotpath_keep="all")
# By the sign of a gain.
PLANNED = {1: Tuning(api=API).plan(), -1: Tuning(api=API.asking(hotpath_objective="cpu")).plan()}


@settings(max_examples=60)
@given(st.lists(st.just(1000) | st.floats(0.01, 1e7), min_size=12, max_size=12), st.sampled_from(list(PLANNED)))
def test_any_samples_give_a_chart_whose_axis_is_in_order(rates, sign):
    (group,) = groups(simulate(PLANNED[sign], lambda *_: rates.pop()))
    chart = waterfall(group.rows, sign)
    ticks = [tick["x"] for tick in chart["ticks"]]
    assert ticks == sorted(set(ticks))
    assert (chart["zero"] in ticks, 0 <= ticks[0] <= ticks[-1] <= 100, len(ticks) <= 12) == (True, True, True)
    assert len(list(filter(None, chart["bars"]))) == 3
