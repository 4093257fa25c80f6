# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _internal
short_description: Private to the collection's own roles and playbooks
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Prepares what the reports show. It may differ or go in any release.
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import HotpathError
from ..plugin_utils._codec import plain
from ..plugin_utils._input.variables import Variables, truth
from ..plugin_utils._report.page import content as report_page
from ..plugin_utils._report.terminal import inspection, tables
from ..plugin_utils._tune import decision
from ..plugin_utils._tune.log import history, results
from ..plugin_utils._tune.planning.asked import fleet_size_in


def _of_results(show: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(show)(lambda stored: show(results.read(plain(stored)).standing))


def results_text(stored: Any) -> str:
    """A file of an earlier version stays as it is."""
    given = plain(stored)
    results.read(given)
    return results.laid_out(given) if given["version"] == results.VERSION else json.dumps(given, indent=1) + "\n"


def page(stored: Any, folder: str, fleet_size: Any) -> object:
    standing = results.read(plain(stored)).standing
    servers = fleet_size_in(Variables({"hotpath_fleet_size": fleet_size}))
    return report_page.page(standing, servers, history.before(Path(folder), standing))


_FUNCTIONS: tuple[Callable[..., Any], ...] = (
    inspection.fleet_json,
    inspection.fleet_table,
    inspection.unproven,
    page,
    results_text,
    truth,
    *map(_of_results, (decision.decision_text, tables.verdict_table)),
)


def _as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except HotpathError as error:
            raise AnsibleFilterError(str(error)) from None

    return call


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {f"_{function.__name__}": _as_filter(function) for function in _FUNCTIONS}
