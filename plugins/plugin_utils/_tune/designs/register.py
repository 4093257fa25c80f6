"""Which design measures a step."""

from __future__ import annotations

from ..log.model import Configuration
from ..log.standing import Standing
from .alternation import Alternation
from .design import Design
from .pairs import Pairs
from .pricing import Pricing

# The first that fits.
_DESIGNS = (Pricing, Alternation, Pairs)


def design_for(standing: Standing, name: str, step: str, base: Configuration, added: Configuration) -> Design:
    return next(design for kind in _DESIGNS if (design := kind(standing, name, step, base, added)).fits)
