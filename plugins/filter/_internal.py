# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _internal
short_description: Private to the collection's own roles and playbooks
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Calls the function of the same name in C(plugins/plugin_utils/). It may differ or go in any release.
"""

import functools
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import HotpathError
from ..plugin_utils import (
    _drift,
    _inspection,
    _outcome,
    _page,
    _requests,
    _results,
    _roll_out,
    _sample,
    _settings,
    _summary,
    _tables,
    _way_back,
)

_FUNCTIONS: tuple[Callable[..., Any], ...] = (
    _drift.to_mend,
    _drift.with_drift,
    _inspection.fleet_json,
    _inspection.fleet_table,
    _inspection.unproven,
    _outcome.cause,
    _outcome.combined,
    _outcome.due,
    _outcome.lost_connection,
    _outcome.still_needed,
    _outcome.without_effect,
    _page.page,
    _requests.accepted,
    _results.decision_text,
    _results.readable,
    _results.to_apply,
    _roll_out.admission,
    _roll_out.any_failure,
    _roll_out.is_failure,
    _roll_out.objection,
    _roll_out.success,
    _roll_out.work,
    _sample.clients_of,
    _sample.jobs_of,
    _sample.load_of,
    _sample.load_problem,
    _sample.sample,
    _settings.steps_of,
    _settings.tasks_file,
    _settings.truth,
    _settings.tune_settings,
    _summary.summary,
    _tables.verdict_table,
    _way_back.ending,
    _way_back.reverted,
    _way_back.rounds,
    _way_back.states_in,
    _way_back.touched,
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
