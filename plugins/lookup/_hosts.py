# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: The checked value of hotpath_hosts or hotpath_serial (private)
version_added: 0.2.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the play keywords of the collection's own playbooks, which Ansible reads before any task.
options:
  _terms:
    description: V(pattern) or V(serial), and then the default pattern, if there is one.
    type: list
    elements: str
    required: true
"""

RETURN = r"""
_raw:
  description: The keyword's value.
  type: raw
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import HotpathError, Refusal
from ..plugin_utils._ansible import inventory
from ..plugin_utils._input.variables import Variables, batch_sizes


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[object]:
        keyword, default = [*terms, None][:2]
        given = Variables(variables, lambda _, typed: self._templar.template(typed))
        try:
            if keyword == "serial":
                return [batch_sizes(given.value("hotpath_serial"), variables["ansible_check_mode"])]
            pattern, default = given.value("hotpath_hosts"), "all" if inventory.needs_no_pattern() else default
            return [self._matching(default if pattern is None else pattern, variables.get("groups"))]
        except HotpathError as error:
            raise AnsibleLookupError(str(error)) from None

    def _matching(self, pattern: Any, groups: dict[str, list[str]] | None) -> object:
        if not pattern:
            raise Refusal("Name the hosts with -e hotpath_hosts=PATTERN, or with --limit.")
        # An earlier play may add the hosts, and a listing does not run it.
        if groups is None or inventory.only_lists():
            return pattern
        # A group may be empty for now, as one that scales with the load.
        if pattern != "all" and str(pattern) in groups:
            return pattern
        if not inventory.matches_a_host(pattern, groups):
            raise Refusal(f"hotpath_hosts is '{pattern}', which matches no host. Check it, and the inventory (-i).")
        return pattern
