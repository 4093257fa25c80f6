"""After how many pairs a step is judged, and how sure each of those looks must be. Pure."""

from __future__ import annotations

from .model import Settings

# Whole turns of before, after, after, before, so that a host which drifts favours neither side.
_EARLY = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def looks(settings: Settings) -> list[int]:
    return [*(pairs for pairs in _EARLY if pairs < settings.pairs and settings.stops_early), settings.pairs]


def error_rate_at(pairs: int, settings: Settings, error_rate: float) -> float:
    """Each look is one more chance of a fluke. The last gets half of the rate, and the others share the rest."""
    early = len(looks(settings)) - 1
    return error_rate if not early else error_rate / 2 if pairs >= settings.pairs else error_rate / 2 / early
