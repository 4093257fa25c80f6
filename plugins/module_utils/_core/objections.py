"""All that stands in the way of a request, so that one refusal names it all. Pure."""

from __future__ import annotations

from typing import Iterable, Sequence

from .errors import Refusal, listed
from .plan import Request

_MOST_NAMED = 30


def require_none(
    request: Request, obstacles: Iterable[str], risks: Iterable[tuple[str, str]] = (), recreating: Sequence[str] = ()
) -> None:
    """Each of `risks` is a name and a cause. No accepted risk lifts an obstacle."""
    firm = list(dict.fromkeys(obstacles))
    open_risks = [(risk, cause) for risk, cause in risks if not request.accepts(risk)]
    reasons = [*firm, *(f"{cause} {request.how_to_accept(risk)}" for risk, cause in open_risks)]
    if reasons[1:]:
        numbered = [f"({number}) {reason}" for number, reason in enumerate(reasons, 1)]
        reasons = [f"{len(reasons)} things stand in the way. {listed(numbered, ' ', _MOST_NAMED)}"]
    if reasons:
        raise Refusal(reasons[0], None if firm else open_risks[0][0], recreating)
