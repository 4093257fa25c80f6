"""From the slices of all clients and of the server to pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._core import cpu_time
from ....module_utils._measure.load import histogram
from ....module_utils._measure.load.run import InvalidRun
from ..figures import Figures
from . import slices
from .figures import require_answers, require_room, without_tool
from .measurement import Measurement
from .slices import Slice


def pairs_of(measured: Measurement) -> list[list[Figures]]:
    require_room(measured)
    require_answers(measured)
    flips = measured.flips
    assert flips and flips.schedule
    if len(flips.slices) != len(flips.schedule.sides):
        raise InvalidRun("The server stopped switching the change on and off before the last slice.")
    joined = [
        _slice(measured, lines, {sender: answer["slices"][number] for sender, answer in measured.sent.items()})
        for number, lines in enumerate(flips.slices)
    ]
    return slices.blocks(flips.schedule.sides, joined)


def glimpses(measured: Measurement) -> Iterator[tuple[bool, int, str]]:
    """Of single requests beside the slices: whether the step was on, the request's number, and the answer's facts."""
    assert measured.flips and measured.flips.schedule
    for answer in measured.sent.values():
        for side, on_time, sent in zip(
            measured.flips.schedule.sides, measured.flips.slices, answer["slices"], strict=True
        ):
            if on_time and sent and "answer" in sent:
                yield side == "1", sent["answer"]["number"], sent["answer"]["content"]


def _slice(measured: Measurement, lines: list[str] | None, sent: dict[str, dict[str, Any]]) -> Slice | None:
    if not lines or not all(sent.values()):
        return None
    use = cpu_time.between(*map(cpu_time.parse, lines))
    if own := sent.get(measured.settings.server):
        usage = measured.sent[measured.settings.server]["tool_usage"]
        use = without_tool(use, usage, own["tool_cpu_seconds"] / own["seconds"])
    return Slice(
        sum(one["requests"] / one["seconds"] for one in sent.values()),
        histogram.read(*(one["latency_histogram"] for one in sent.values())),
        use,
        sum(one["requests"] for one in sent.values()),
        sum(one["failed"] for one in sent.values()),
    )
