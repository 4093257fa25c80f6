"""What a tuning can do to its canary, beyond what any job can."""

from __future__ import annotations

import shlex
from typing import Any

from ....module_utils._core import lease
from ....module_utils._core.lease import END_COMMAND, LAPSED, PATH, Lease
from ..._ansible.time_limit import answering
from ..._change.target import Target, recorded

_SHORT_SECONDS = 30
# The host may first have to put back a long firewall.
_LONG_SECONDS = 400


class CanaryTarget(Target):
    def lease_found(self) -> Lease | None:
        """One that has not lapsed."""
        text = self._shell(f"test -e {LAPSED} || cat {PATH} 2>/dev/null; true", _SHORT_SECONDS)
        return lease.decode(text) if text.strip() else None

    def take_lease(self, run: str, terms: dict[str, Any]) -> dict[str, Any]:
        return self._module({"run": run, "terms": terms})

    def release_lease(self, run: str) -> None:
        self._module({"run": run})

    def renew_lease(self, run: str, seconds: int) -> bool:
        """False where the run holds it no more."""
        renewal = f"if test ! -e {LAPSED} && {_held_by(run)}; then {lease.term_script(seconds)} && echo renewed; fi"
        return "renewed" in self._shell(renewal, _SHORT_SECONDS)

    def end_lease(self, run: str) -> None:
        self._shell(f"if {_held_by(run)}; then {END_COMMAND}; fi", _LONG_SECONDS)

    @recorded
    def _shell(self, script: str, seconds: int) -> str:
        with answering(seconds):
            return self._remote.shell(script)

    @recorded
    def _module(self, arguments: dict[str, Any]) -> dict[str, Any]:
        with answering(_LONG_SECONDS):
            return self._remote.require(self._remote.module("_lease", arguments))


def _held_by(run: str) -> str:
    return f"grep -qsF {shlex.quote(run)} {PATH}"
