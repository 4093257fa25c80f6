import itertools
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.plugin_utils._tune.log import results
from plugins.plugin_utils._tune.log.model import Event
from tests.support.live_fleet import World, simulate
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import RECREATES, Effect, Fuse, ModelHost, at

FAILED = Tuning(api=canary(host=ModelHost(seccomp=RECREATES), hotpath_pairs=6))
FAILED.watch(Fuse(HostError('It "broke".\n\udcff'), 3, at("sample"))).run()
# So wide a spread leaves the first look open.
RATES = itertools.cycle([1000, 1100, 1500, 900, 1300])
RESUMED = FAILED.again().run(lambda _, on: next(RATES) * (1.3 if on else 1))
LOG = RESUMED.results.log
WITH_PARTS = ModelHost(cpu_mitigations=Effect(reboot=True, parts=("meltdown", "mds")))
PRICED = Tuning(api=canary("cpu_mitigations", WITH_PARTS, hotpath_price_each="cpu_mitigations")).run()


@settings(max_examples=30)
@given(st.text(), st.text(), st.integers(1, len(LOG)))
def test_the_file_gives_back_the_log_with_an_event_on_each_line(tuning, run, length):
    for written in (results.Results(tuning, run, LOG[:length]), RESUMED.results, PRICED.results):
        text = results.text_of(written)
        assert results.read(json.loads(text)) == written
        assert text.count("\n") == len(written.log) + 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored.pop("tuning"),
        lambda stored: stored.update(log=[]),
        lambda stored: stored.update(log=7),
        lambda stored: stored["log"].pop(0),
        lambda stored: stored["log"][1].update(event="unheard of"),
        lambda stored: stored["log"][1].update(canary="stranger"),
        lambda stored: stored["log"][1].update(steps="seccomp"),
        lambda stored: stored.update(version=1),
    ],
)
def test_a_damaged_file_is_named_with_the_way_out(damage):
    stored = FAILED.stored
    damage(stored)
    with pytest.raises(Refusal, match=r"^here\.json .*hotpath_resume=false"):
        results.read(stored, "here.json")


def test_a_file_of_a_later_release_is_refused():
    with pytest.raises(Refusal, match=f"format version {results.VERSION + 1}"):
        results.read({"version": results.VERSION + 1})


def test_every_kind_of_event_is_given_back():
    simulate(World(random.Random(1)), log=(live := []), hotpath_live_seconds=100)
    logs = (LOG, PRICED.results.log, live)
    assert {type(event) for log in logs for event in log} == set(Event.__subclasses__())
    for log in logs:
        assert results.read(json.loads(results.text_of(results.Results("a", "b", log)))).log == log
