# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks of a measurement, for the role benchmark and for tune."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._sources.synthetic import figures, measurement
from ..plugin_utils._sources.synthetic.calls import LoadSettings, Purpose


class ActionModule(Action):
    def begin(self) -> dict[str, Any]:
        self.warn_of_slips()
        settings = LoadSettings.read(self.host, self.variables)
        purpose: Purpose = "profile" if self.variables.truth("benchmark_profile") else "sample"
        calls = measurement.begin(settings, "check" if self.remote.check_mode else purpose)
        # Servers that share a client would otherwise measure each other.
        return {"calls": calls, "turn": self.host if settings.clients else "all at once"}

    def call(self, index: int) -> dict[str, Any]:
        """The task is delegated to the call's host."""
        measured = measurement.UNDER_WAY.require(self.host)
        measured.make(measured.calls[int(index)], self.remote)
        measurement.UNDER_WAY.put(measured, self.host)
        return {}

    def result(self) -> dict[str, Any]:
        return {"result": figures.published(measurement.UNDER_WAY.require(self.host), self.remote.check_mode)}
