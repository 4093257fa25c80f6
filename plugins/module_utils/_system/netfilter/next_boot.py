"""The iptables rules that the next boot loads, where a known loader has them in a file."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ..._core.errors import HotpathError
from ..._core.host import Host
from . import dump
from .filters import Filters


def observe(host: Host, live: Filters) -> Filters | None:
    """The live rules, with the saved ones in the place of their family's. None where there is no such file."""
    chains = (chain for tables in live.iptables.values() for table in tables.values() for chain in table.policies)
    # It loads its own rules after those.
    if any(chain.startswith("ufw") for chain in chains):
        return None
    iptables = dict(live.iptables)
    for unit, path, family in ((unit, *one) for unit, files in dump.LOADERS.items() for one in files.items()):
        text, command = host.read(path), dump.COMMANDS[family]
        if text is not None and not host.attempt(["systemctl", "is-enabled", "--quiet", unit]).status:
            # People also write what only iptables-restore can read.
            with contextlib.suppress(HotpathError):
                saved = {f"{command} ({path})": dump.parse(text, path)}
                iptables = {**{name: one for name, one in iptables.items() if not name.startswith(command)}, **saved}
    return replace(live, iptables=iptables) if iptables != live.iptables else None
