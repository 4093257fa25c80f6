"""Folds each run of adjacent rules with one final verdict into a few lookups.

Whichever rule of such a run a packet meets first, its fate is the same. So their order is free.
"""

from __future__ import annotations

import heapq
from itertools import groupby, product
from typing import Iterable, Iterator, Sequence

from .._system.netfilter.intervals import Box, Interval, merged
from .model import Chain, Declarations, Match, Rule, lookup

# Up to this many plain lookups read better than one concatenation, and cost no more.
_MOST_PLAIN_LOOKUPS = 3


class Concatenation(Match, has_memory=False):
    def text(self, rule: Rule, table: Declarations) -> str:
        return lookup(self.keys, self.boxes, rule, table)


def optimise(chain: Chain) -> Chain:
    rules: list[Rule] = []
    for verdict, run in groupby(chain.rules, lambda rule: rule.verdict if _may_fold(rule) else None):
        rules += run if verdict is None else (rule for alike in _by_shape(run) for rule in _fold(alike))
    return chain._replace(rules=tuple(rules))


def _may_fold(rule: Rule) -> bool:
    return rule.verdict.is_final and not rule.note and not rule.has_memory


def _by_shape(run: Iterable[Rule]) -> Iterable[list[Rule]]:
    """Rules that differ only in their addresses and ports."""
    shapes: dict[object, list[Rule]] = {}
    for rule in run:
        shape = tuple(type(match) if match.is_key and not match.negated else match for match in rule.matches)
        shapes.setdefault((rule.protocol, shape), []).append(rule)
    return shapes.values()


def _fold(rules: Sequence[Rule]) -> Iterator[Rule]:
    variety = {place: len({rule.matches[place] for rule in rules}) for place in range(len(rules[0].matches))}
    places = [place for place, count in variety.items() if count > 1]
    if not places:
        yield _joined(rules, {})
        return
    widest = max(places, key=variety.__getitem__)
    groups: dict[object, list[Rule]] = {}
    for rule in rules:
        groups.setdefault(tuple(rule.matches[place] for place in places if place != widest), []).append(rule)
    if len(groups) > _MOST_PLAIN_LOOKUPS:
        yield from _concatenated(rules, places)
        return
    for group in groups.values():
        intervals = merged(one for rule in group for one in rule.matches[widest].intervals)
        yield _joined(group, {widest: group[0].matches[widest]._replace(intervals=intervals)})


def _concatenated(rules: Sequence[Rule], places: Sequence[int]) -> Iterator[Rule]:
    keys = tuple(type(rules[0].matches[place]) for place in places)
    boxes = {box for rule in rules for box in product(*(rule.matches[place].intervals for place in places))}
    # A hash of exact values is the fastest set, so those are kept apart from the ranges.
    points = {box for box in boxes if all(low == high for low, high in box)}
    layers = [layer for layer in (sorted(points), *_layers(boxes - points)) if layer]
    rest = tuple(match for place, match in enumerate(rules[0].matches) if place not in places)
    whole = _joined(rules, {})
    # Once is enough for the comments.
    ends = tuple(origin._replace(comments=()) for origin in (whole.origins[0], whole.origins[-1]))
    tests: list[tuple[Match, ...]] = []
    for layer in layers:
        if len(layer) > _MOST_PLAIN_LOOKUPS:
            tests.append((Concatenation(keys=keys, boxes=tuple(layer)),))
        else:
            tests += (tuple(key(intervals=(one,)) for key, one in zip(keys, box)) for box in layer)
    for index, added in enumerate(tests):
        yield whole._replace(matches=(*rest, *added), origins=ends if index else whole.origins)


def _layers(boxes: Iterable[Box]) -> list[list[Box]]:
    """The same values as lists without overlaps, which nftables rejects. Cutting boxes up would multiply them."""
    tails: dict[Interval, list[Box]] = {}
    for box in boxes:
        tails.setdefault(box[0], []).append(box[1:])
    if any(not rest[0] for rest in tails.values()):
        return [[(interval,) for interval in merged(tails)]]
    layers: list[list[Box]] = []
    # Of each layer, the highest first value so far.
    ends: list[tuple[int, int]] = []
    for head in sorted(tails):
        for part in _layers(tails[head]):
            if ends and ends[0][0] < head[0]:
                index = heapq.heappop(ends)[1]
            else:
                index = len(layers)
                layers.append([])
            layers[index] += [(head, *tail) for tail in part]
            heapq.heappush(ends, (head[1], index))
    return layers


def _joined(rules: Sequence[Rule], changes: dict[int, Match]) -> Rule:
    return rules[0]._replace(
        matches=tuple(changes.get(place, match) for place, match in enumerate(rules[0].matches)),
        origins=tuple(dict.fromkeys(origin for rule in rules for origin in rule.origins)),
    )
