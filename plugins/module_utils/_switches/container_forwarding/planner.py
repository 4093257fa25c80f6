"""Plans both features, which depend on each other."""

from __future__ import annotations

from typing import Iterator

from ..._core import objections
from ..._core.errors import HotpathError, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import filter_plan, proxy_plan
from .docker import FILTERS_WITHOUT_PROXY, PROXY_KEY, config_plan
from .observe import Observed
from .options import NAME, NO_FILTER, NO_PROXY, features_of

# In the journal, by family: whether it was filtered, and that we have turned that off.
_FOUND, _TURNED_OFF = "bridge filter", "bridge filter turned off"
_TURNS_ON = "Without its proxy, this version of Docker sends the packets on all bridges through the firewall."
_CANDIDATES = (
    "Name one of them in features. To have tune compare them, use hotpath_steps: ["
    + ", ".join(f"{{name: {one}, {NAME}_features: [{one}]}}" for one in (NO_FILTER, NO_PROXY))
    + "]."
)


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    result, daemon, asked = Plan(), observed.daemon, features_of(request)
    if asked and not daemon.live:
        if not record.exists:
            daemon.require_running(False)
        return Plan(unmet=[daemon.not_checked])
    found = {**{family: observed.filtering.get(family, False) for family in ("ip", "ip6")}, **record.things(_FOUND)}
    needless = {
        NO_FILTER: "" if found["ip"] else "the bridges were not filtered",
        NO_PROXY: "the proxy is off already" if asked and proxy_plan.is_off_already(observed, record) else "",
    }
    features = [name for name in asked if not needless[name]]
    result.returns["left_out"] = {name: needless[name] for name in asked if needless[name]}
    result.warnings += [f"Left out: {name}, because {why}." for name, why in result.returns["left_out"].items()]
    is_new = NO_PROXY in features and daemon.settings.get(PROXY_KEY) is not False
    turns_on = NO_PROXY in features and _turns_the_filter_on(observed, found)
    obstacles = [
        *_obstacles(observed, record, features),
        *(_against_the_filter(observed) if turns_on and is_new else ()),
    ]
    # Where it is to go off too, that is an obstacle of its own.
    is_filtered = observed.filtering.get("ip", False) or "ip" in record.things(_TURNED_OFF)
    objections.require_none(request, obstacles, proxy_plan.risks(observed, is_filtered) if is_new else ())

    proxy = Plan()
    has_proxy = _plan_proxy(proxy, observed, request, record, NO_PROXY in features)
    off = [family for family in filter_plan.families(observed) if found[family]] if NO_FILTER in features else []
    wanted = {**dict.fromkeys(record.things(_TURNED_OFF), True), **dict.fromkeys(off, False)}
    if has_proxy and _turns_the_filter_on(observed, found):
        if names := filter_plan.separating(observed):
            result.warnings.append(f"The bridges stay filtered, since the network {listed(names)} has icc=false.")
        else:
            wanted.update({family: False for family, was_on in found.items() if not was_on})
    filter_plan.set_live(result, observed, wanted)
    result.operations += proxy.operations
    filter_plan.keep_off(result, observed, record, off)
    result.found = {**proxy.found, _FOUND: found, _TURNED_OFF: dict.fromkeys(off, True)}
    result.pending, result.unmet = proxy.pending, proxy.unmet
    result.warnings += proxy.warnings
    result.gives_up = [*([filter_plan.GIVES_UP] if off else []), *proxy.gives_up, *[_TURNS_ON] * turns_on]
    return result


def _plan_proxy(result: Plan, observed: Observed, request: Request, record: Record, turns_off: bool) -> bool:
    """Returns whether it is back, after we had turned it off."""
    if turns_off:
        proxy_plan.turn_off(result, observed, request, record)
        return False
    try:
        return config_plan.was_changed(record) and proxy_plan.take_back(result, observed, request, record)
    except HotpathError as error:
        # The filter comes back all the same.
        result.unmet.append(str(error))
        return False


def _turns_the_filter_on(observed: Observed, found: dict[str, bool]) -> bool:
    """Whether Docker does so for want of its proxy. It never turns it off again."""
    return observed.daemon.version >= FILTERS_WITHOUT_PROXY and not found["ip"]


def _against_the_filter(observed: Observed) -> Iterator[str]:
    if hit := [*filter_plan.foreign_bridges(observed), *filter_plan.restrictions(observed)]:
        yield (
            f"{_TURNS_ON} That could stop packets which pass now. It concerns: {listed(hit, '; ', most=5)}. Leave "
            f"{NO_PROXY} out of features."
        )


def _obstacles(observed: Observed, record: Record, features: list[str]) -> Iterator[str]:
    if NO_PROXY in features:
        yield from proxy_plan.obstacles(observed)
    if NO_FILTER not in features:
        return
    yield from filter_plan.obstacles(observed)
    daemon = observed.daemon
    if NO_PROXY not in features and not proxy_plan.is_off_already(observed, record):
        return
    way_out = _CANDIDATES if NO_PROXY in features else f"Leave {NO_FILTER} out of features."
    if daemon.version >= FILTERS_WITHOUT_PROXY:
        yield f"{_TURNS_ON} {way_out}"
    elif callers := proxy_plan.callers(observed, same_bridge=True):
        yield (
            "Without Docker's proxy, a container needs the bridges' filter to reach a neighbour through a published "
            f"port, as from {listed(callers, '; ')}. {way_out}"
        )
