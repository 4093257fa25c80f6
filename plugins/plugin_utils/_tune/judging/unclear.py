"""What can be said of a step that is not settled: what is ruled out, what disturbed it, and what would do. Pure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean

from ..._sources.figures import Surroundings
from ..log.model import Gain
from .budget import Budget
from .measures import Measure
from .statistics import Change

# In percent. An interval that reaches so far both ways says nothing.
_LARGE = 50
_USUAL_GAIN = 10
# In CPUs.
_MUCH_STOLEN, _MUCH_OTHER_WORK = 0.02, 0.1


def ruled_out(gain: Gain) -> str:
    if gain.high >= _LARGE and gain.low <= -_LARGE:
        return "The samples rule out neither a large gain nor a large loss."
    most = f"a gain of more than {gain.high:,.1f}%, and " if gain.high < 1000 else ""
    loss = f"a loss of more than {-gain.low:,.1f}%" if round(gain.low, 1) < 0 else "any loss"
    return f"The samples rule out {most}{loss}."


def gain_to_show(budget: Budget, measure: Measure, change: Change, level: float) -> tuple[int | None, str]:
    """The pairs, and a sentence."""
    gain, least = measure.gain(change, level), budget.settings.min_gain_percent
    if gain.low > 0:
        # It is real, and only its size is open.
        distance = abs(change.mean - _logarithm(measure, least))
        pairs, words = budget.to_settle(change, distance, level)
        return pairs, f"To show that the gain is under {least:g}% would take {words}."
    # The estimate itself says little where it is small beside the noise.
    sought = max(min(gain.estimate, _LARGE), min(gain.high / 2, _USUAL_GAIN), least)
    pairs, words = budget.to_settle(change, abs(_logarithm(measure, sought)), level)
    return pairs, f"To show a gain of {sought:.1f}% at this noise would take {words}."


def sources_of_noise(seen: Sequence[Surroundings]) -> str:
    """A sentence; empty if nothing was seen."""
    causes = []
    if (stolen := max(one.stolen for one in seen)) >= _MUCH_STOLEN:
        causes.append(f"the hypervisor took up to {stolen:.0%} of a CPU from the server (steal time)")
    causes += sorted({trouble for one in seen for trouble in one.troubles})
    if (outside := max(one.outside_container for one in seen)) >= _MUCH_OTHER_WORK:
        causes.append(f"processes outside the server's container used up to {outside:.0%} of a CPU")
    timed = [one.units for one in seen if one.units]
    used = {unit: [one.get(unit, 0) for one in timed] for unit in sorted({unit for one in timed for unit in one})}
    for unit, cpus in used.items():
        # A unit that is busy in every sample may be the service. Logins are not.
        is_other_work = fmean(cpus) >= _MUCH_OTHER_WORK if unit == "user.slice" else 2 * min(cpus) < max(cpus)
        if is_other_work and max(cpus) >= _MUCH_OTHER_WORK:
            causes.append(f"{unit} used {min(cpus):.0%} to {max(cpus):.0%} of a CPU")
    return f"Likely sources of the noise: {'; '.join(causes)}." if causes else ""


def _logarithm(measure: Measure, gain_percent: float) -> float:
    return math.log1p(gain_percent / 100 if measure.more_is_better else -min(gain_percent, 99) / 100)
