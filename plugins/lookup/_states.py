# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _states
short_description: Each switch's state variable (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's own playbooks, which thereby need no list of the switches.
"""

RETURN = r"""
_raw:
  description: By switch, in the order of a roll-out, the value of C(<role>_state) or null.
  type: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import HotpathError
from ..module_utils._switches.register import SWITCHES
from ..plugin_utils._settings import state_of


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[dict[str, str | None]]:
        typed = {name: self._templar.template(variables.get(f"{name}_state")) for name in SWITCHES}
        try:
            return [{name: state_of(name, value) for name, value in typed.items()}]
        except HotpathError as error:
            raise AnsibleLookupError(str(error)) from None
