"""What the bridges' filter and Docker's proxy cost the traffic that was watched. Pure."""

from __future__ import annotations

from ..._core import costs
from ..._core.costs import Prospect, Watch
from ..._core.plan import Request
from . import docker
from .facts import promising
from .observe import Observed
from .options import NO_FILTER, NO_PROXY, features_of

# Below this percent, a feature is not worth a row together with the other.
_NOTABLE = 1


def prospects(observed: Observed, asked: Request, watch: Watch) -> list[Prospect]:
    saved = {
        NO_FILTER: (costs.BRIDGE_FILTER, watch.cost(costs.BRIDGE_FILTER).times(0.9, 1.6)),
        NO_PROXY: (costs.PROXY, watch.program(docker.PROXY).times(0.9, 1.15)),
    }
    features = [name for name in promising(observed) if name in features_of(asked)]
    notable = [name for name in features if saved[name][1].high >= _NOTABLE]
    choices = [*([name] for name in features), *([notable] if notable[1:] else [])]
    return [Prospect(Request("direct", {"features": names}), dict(map(saved.__getitem__, names))) for names in choices]
