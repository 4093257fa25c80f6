"""After how many pairs a step is judged, and how sure each of those looks must be. Pure."""

from __future__ import annotations

from dataclasses import dataclass

from ..log.model import Settings

# For all steps of a tuning together. Half of it is for flukes upwards.
ERROR_RATE = 0.05
# For each thing that a kept step must rule out. Here too, only one half lets a step pass.
_GUARD_RATE = 0.06
EARLY = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


@dataclass(frozen=True)
class Levels:
    """The confidence of one look's intervals."""

    gain: float
    guards: float
    # That of the gain over all looks. Harm is called clear at this one, since a stricter one would let more pass.
    overall: float


def looks(settings: Settings) -> list[int]:
    return [*(pairs for pairs in EARLY if pairs < settings.pairs and settings.stops_early), settings.pairs]


def levels_at(pairs: int | None, settings: Settings, steps: int) -> Levels:
    """`pairs` is None where there is only one look.

    Each measured step is one more chance of a fluke, and so is each look. The last look gets half of the error rate,
    and the others share the rest.
    """
    early = 0 if pairs is None else len(looks(settings)) - 1
    share = 1 if not early else 1 / 2 if pairs == settings.pairs else 1 / 2 / early
    return Levels(1 - share * ERROR_RATE / steps, 1 - share * _GUARD_RATE, 1 - ERROR_RATE / steps)
