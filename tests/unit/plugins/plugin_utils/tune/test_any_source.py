"""A tuning needs nothing of its source but the interface."""

from dataclasses import dataclass, replace

import pytest

from plugins.module_utils._core.errors import HostError
from plugins.plugin_utils._report.page.content import page_text
from plugins.plugin_utils._sources.source import SetUp
from plugins.plugin_utils._tune.planning import asked
from tests.support import tunings
from tests.support.tunings import Tuning, canary


@dataclass
class Counted:
    """A window of a source that sends nothing."""

    rate: float
    problem: str | None

    def figures(self):
        if self.problem:
            raise HostError(self.problem)
        return tunings.figures(self.rate)

    def load(self):
        return {"page": "/metrics"}

    def set_up(self):
        return SetUp("counters", 3, "its own counters.")

    def missing(self):
        return []

    def objections(self, *_):
        return []


class Counters:
    def require_showing(self, dummy):
        pass

    def can_slice(self):
        return False


@pytest.fixture
def tuning(monkeypatch):
    monkeypatch.setattr(asked, "source_for", lambda *_: Counters())
    monkeypatch.setattr(tunings, "measurement", lambda _, rate=0, problem=None, *__: Counted(rate, problem))
    api = canary(hotpath_profile=False)
    return Tuning(api=replace(api, variables={name: one for name, one in api.variables.items() if "bench" not in name}))


def test_its_figures_decide_and_a_source_without_slices_gets_samples(tuning):
    tuning.run(lambda _, switched: 1300 if "netfilter" in switched else 1000)
    assert (tuning.problem, tuning.switched, tuning.slices) == ("", {"api": {"netfilter"}}, [])
    assert tuning.standing.total_of("api").gain_percent.estimate == pytest.approx(30)
    assert "<li>api: its own counters.</li>" in page_text(tuning.standing, 100, None)


def test_a_window_without_figures_makes_the_step_invalid(tuning):
    def fail(call, dummy):
        if call == "sample" and tuning.switched["api"]:
            raise HostError("The counter was reset.")

    verdict = tuning.watch(fail).run().standing.canaries["api"].evidence["seccomp"].verdict
    assert (verdict.verdict, "reset" in verdict.reason, tuning.switched) == ("invalid", True, {"api": set()})
