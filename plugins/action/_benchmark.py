# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks of the role benchmark. tune makes the calls of any source with the same job."""

from __future__ import annotations

from typing import Any, cast

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._sources import source
from ..plugin_utils._sources.synthetic.load import SyntheticLoad
from ..plugin_utils._sources.synthetic.measurement import Measurement


class ActionModule(Action):
    def begin(self) -> dict[str, Any]:
        self.warn_of_slips()
        load = SyntheticLoad.read(self.host, self.variables)
        purpose: source.Purpose = "profile" if self.variables["benchmark_profile"] else "sample"
        window = load.window("check" if self.remote.check_mode else purpose)
        # Servers that share a client would otherwise measure each other.
        return {"calls": source.begin(window, self.host), "turn": self.host if load.clients else "all at once"}

    def call(self, index: int) -> dict[str, Any]:
        """The task is delegated to the call's host."""
        window = source.UNDER_WAY.require(self.host)
        window.make(int(index), self.remote)
        source.UNDER_WAY.put(window, self.host)
        return {}

    def result(self) -> dict[str, Any]:
        window = cast(Measurement, source.UNDER_WAY.require(self.host))
        return {"result": window.published(self.remote.check_mode)}
