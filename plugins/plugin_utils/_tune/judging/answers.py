"""A step that changes what the service answers has gained nothing. Pure."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean

from ....module_utils._core.errors import listed
from ..._sources.figures import Answer, Glimpse
from ..log.model import SIDES, Sampled, Side

# A date, a counter or a header may change by a few bytes.
_SHARE, _BODY_BYTES, _HEADER_BYTES = 0.03, 8, 32
# That a field which varies by itself would differ only in answers with the step.
_CHANCE = 0.002
_OUTERMOST = re.compile(r"\$\.[\w-]+|line-\d+")
_WAY_OUT = "If that is intended, as with compression, set hotpath_compare_answers=false."


def change_in(samples: Sequence[Sampled]) -> str:
    """How the answers of the two sides differ; empty if they do not, or until both have a sample."""
    before, after = (answers_of(samples, side) for side in SIDES)
    # The mean covers every answer, so it shows a fault that only some have, or that comes only under load.
    sizes = [[size for one in samples if one.side == side and (size := one.figures.bytes_per_answer)] for side in SIDES]
    for old, new in zip(before, after, strict=False):
        gap = max(new.least_bytes - old.most_bytes, old.least_bytes - new.most_bytes)
        if not all(sizes):
            # Without it, a single answer far outside the earlier range has to show that.
            beyond = max(old.least_bytes - new.least_bytes, new.most_bytes - old.most_bytes)
            gap = max(gap, beyond - (old.most_bytes - old.least_bytes))
        if not set(old.statuses) & set(new.statuses) or gap > max(_SHARE * old.most_bytes, _BODY_BYTES):
            return f"It changes the response to {old.request}: {told(old)} before, and {told(new)} after. {_WAY_OUT}"
    if not all(sizes):
        return ""
    old_size, new_size = map(mean, sizes)
    spread = max((one.most_bytes for one in before), default=0) - min((one.least_bytes for one in before), default=0)
    chance = 3 * spread / math.sqrt(min(one.figures.requests_per_second for one in samples))
    if abs(new_size - old_size) > max(_SHARE * old_size, _HEADER_BYTES) + chance:
        return (
            f"It changes the responses: {old_size:,.0f} bytes on average before, and {new_size:,.0f} after. {_WAY_OUT}"
        )
    return ""


def change_of_content(samples: Sequence[Sampled], glimpses: Iterable[Glimpse] = (), is_last: bool = False) -> str:
    """Empty unless something that stays the same without the step differs with it, too often to be chance.

    One difference says little: a field may hold the minute, or a process's number.
    Where no more samples will come, it is enough that all with the step differ.
    """
    seen: dict[tuple[int, bool], list[set[str]]] = defaultdict(list)
    labels = {number: answer.request for one in samples for number, answer in enumerate(one.figures.answers)}
    sampled = (
        (one.side == "after", number, answer.content)
        for one in samples
        for number, answer in enumerate(one.figures.answers)
    )
    for is_after, number, content in (*sampled, *glimpses):
        seen[number, is_after].append(set(content.split()))
    for number, label in labels.items():
        before, after = seen[number, False], seen[number, True]
        fixed = set.intersection(*before) if before else set()
        places = {
            _OUTERMOST.match(fact)
            for fact, misses in Counter(fact for facts in after for fact in fixed - facts).items()
            if (is_last and misses == len(after))
            or math.comb(len(after), misses) <= _CHANCE * math.comb(len(before) + len(after), misses)
        }
        if places:
            named = listed(sorted({place[0] for place in places if place}) or ["its body"], most=3)
            return (
                f"It changes what the response to {label} says: something in {named} is always the same without the "
                "step, and differs with it. If that is intended, set hotpath_compare_answers=false."
            )
    return ""


def answers_of(samples: Sequence[Sampled], side: Side) -> list[Answer]:
    """For each request, over all samples of the side."""
    taken = [one.figures.answers for one in samples if one.side == side and one.figures.answers]
    return [
        Answer(
            alike[0].request,
            sorted({status for one in alike for status in one.statuses}),
            min(one.least_bytes for one in alike),
            max(one.most_bytes for one in alike),
        )
        for alike in zip(*taken, strict=False)
    ]


def told(answer: Answer) -> str:
    sizes = " to ".join(f"{size:,}" for size in dict.fromkeys((answer.least_bytes, answer.most_bytes)))
    return f"status {' or '.join(map(str, answer.statuses))} with {sizes} bytes"
