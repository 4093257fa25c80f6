#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _forecast
short_description: Watch the host's traffic, and then look at every switch (private)
version_added: 0.3.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own actions call it.
"""

RETURN = r"""
found:
  description: As JSON, what C(inspect) reports of the host.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.option import JOB, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._switches.forecasting import inspect


def main() -> None:
    module = AnsibleModule(argument_spec=argument_spec(JOB), supports_check_mode=True)
    respond(module, lambda host: inspect(host, **module.params["arguments"]))


if __name__ == "__main__":
    main()
