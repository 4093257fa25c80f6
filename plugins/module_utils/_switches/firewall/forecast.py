"""What the firewall costs the traffic that was watched. Pure."""

from __future__ import annotations

from ..._core import costs
from ..._core.costs import Prospect, Range, Watch
from ..._core.plan import Request
from ..._system.netfilter.rule_parser import parse
from . import advice
from .managers import bans
from .observe import Observed

# Below this percent, the translation is not worth the seconds that it takes to try it out.
_NOTABLE = 0.5


def prospects(observed: Observed, _asked: Request, watch: Watch) -> list[Prospect]:
    # A long list also pushes other data out of the caches.
    rules, found = watch.cost(costs.RULES).times(0.95, 1.25), []
    folded = _folded_part(observed, watch)
    if rules.high * folded >= _NOTABLE:
        found.append(Prospect(Request("nftables"), {costs.RULES: rules.times(folded)}))
    native = observed.live.native or []
    if not observed.live.iptables and not any(table.tracks for table in native):
        return found
    # Native rules have no counters. At worst, each packet that arrives meets them all.
    uncounted = 0 if watch.is_sampled else watch.packets / 2 * sum(table.rules for table in native)
    parts = {
        costs.RULES: Range(rules.low, rules.high + watch.rule_price["nft"].high * uncounted),
        costs.TRACKING: watch.cost(costs.TRACKING).times(
            *((0.8, 1.4) if advice.would_stop_tracking(observed) else (0, 0.5))
        ),
        costs.LOOPBACK_RULES: Range(),
    }
    return [*found, Prospect(advice.removal(observed), parts)]


def _folded_part(observed: Observed, watch: Watch) -> float:
    """Of the rules that packets met, the part that sets would take the place of."""
    folded: list[float] = []
    for command, tables in bans.left_out(observed.live.iptables).items():
        for name, chain in [(table.name, chain) for table in tables.values() for chain in table.rules]:
            if any(reached := watch.reached.get((command, name, chain), [])):
                rules = observed.live.iptables[command][name].rules[chain]
                folded += advice.folded_away(list(zip(map(parse, rules), reached)))
    return costs.part_of(folded, list(map(sum, watch.reached.values())))
