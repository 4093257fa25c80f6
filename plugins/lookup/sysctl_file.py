# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: sysctl_file
short_description: Read a sysctl.conf as a mapping, for the option sysctls
version_added: 0.3.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Reads files on the controller that are written like C(/etc/sysctl.conf) or those in C(/etc/sysctl.d).
  - Of two lines for one sysctl, the later counts. A leading C(-) and patterns are kept.
options:
  _terms:
    description: The files, in order. A relative path is looked for beside your playbook, and in the working directory.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show what two files set
  ansible.builtin.debug:
    msg: "{{ lookup('hotpath.linux.sysctl_file', 'base.conf', 'tuning.conf') }}"
"""

RETURN = r"""
_raw:
  description: One mapping for all the files, from each name to its value.
  type: list
  elements: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import HotpathError
from ..plugin_utils._input import sysctl_conf
from ..plugin_utils._input.variables import Variables


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[object]:
        given = Variables(variables or {})
        try:
            return [sysctl_conf.read([given.find_file(str(term), "The lookup sysctl_file") for term in terms])]
        except (HotpathError, OSError) as error:
            raise AnsibleLookupError(str(error)) from None
