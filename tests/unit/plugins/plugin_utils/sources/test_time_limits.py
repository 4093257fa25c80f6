"""No call of a measurement keeps the controller waiting for good."""

import signal
from types import SimpleNamespace

import pytest

from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.synthetic.calls import LoadSettings
from plugins.plugin_utils._sources.synthetic.measurement import Measurement


@pytest.mark.parametrize("clients", [[], ["client"], ["client", "another"]])
@pytest.mark.parametrize("purpose", ["sample", "profile"])
def test_a_call_that_hangs_fails_the_sample(clients, purpose):
    def hang(*_, **__):
        limits.append(signal.getitimer(signal.ITIMER_REAL)[0])
        assert limits[-1], "it would wait for good"
        signal.raise_signal(signal.SIGALRM)

    given = {"groups": {"all": clients}, "benchmark_url": "http://api/", "benchmark_clients": clients}
    settings, limits = LoadSettings.read("api", Variables(given)), []
    for call in settings.calls(purpose):
        measured = Measurement(settings, [call], jobs={call: "job"}, load_seconds=settings.seconds)
        measured.make(0, SimpleNamespace(module=hang, shell=hang, start=hang, collect=hang, require=dict))
        assert "The host gave no answer." in str(measured.problems or measured.profiled)
    assert all(settings.seconds < limit < 450 for limit in limits)
