# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes the files of a tuning, and gives its table of verdicts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._core.errors import Refusal
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._report.files import texts_of, write
from ..plugin_utils._report.terminal.tables import verdict_table
from ..plugin_utils._tune.log import results
from ..plugin_utils._tune.log.standing import Standing
from ..plugin_utils._tune.log.store import OF_THIS_RUN


class ActionModule(Action):
    _requires_connection = False

    def of_this_run(self, files: list[str]) -> dict[str, Any]:
        """From the file, because another run may have taken the folder over."""
        store = OF_THIS_RUN.require()
        if not (stored := store.load()):
            raise Refusal(f"{store.path} is gone, so no decision and no report were written.")
        texts = texts_of(stored.standing, store.folder, self.variables["hotpath_fleet_size"])
        return self._written(store.folder, {name: texts[name] for name in files}, stored.standing)

    def of_given_results(self) -> dict[str, Any]:
        given, prints = self.variables.value("tuning_report_results"), self.variables["tuning_report_summary"]
        standing = results.read(given).standing
        folder = Path(self.variables["tuning_report_dir"]).expanduser().resolve()
        texts = texts_of(standing, folder, self.variables["hotpath_fleet_size"])
        return {**self._written(folder, {"results.json": results.as_given(given), **texts}, standing), "prints": prints}

    def _written(self, folder: Path, texts: dict[str, str], standing: Standing) -> dict[str, Any]:
        changed = write(folder, texts, self.remote.check_mode)
        return {"changed": changed, "lines": [*verdict_table(standing), f"Report: {folder / 'report.html'}"]}
