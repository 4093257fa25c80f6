"""All that this switch knows of Docker's daemon, by version. It is read from moby's bridge driver."""

from __future__ import annotations

from ..._system.containers.docker import config_plan
from ..._system.containers.docker.daemon import PROXY, UNIT, Daemon
from ..._system.containers.docker.engine import ENGINE

__all__ = ["ENGINE", "PROXY", "UNIT", "Daemon", "config_plan"]

PROXY_KEY = "userland-proxy"
# From this one on, a daemon without its proxy turns the bridges' filter on, at each start and for each new network.
FILTERS_WITHOUT_PROXY = (27, 4)
# Before this one, only the proxy lets a container reach a port that one on another network publishes.
FORWARDS_BETWEEN_NETWORKS = (29,)
