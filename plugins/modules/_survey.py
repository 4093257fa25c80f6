#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _survey
short_description: Look at several switches in one call (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's own roles and playbooks. It changes nothing, and may differ in any release.
attributes:
  check_mode:
    description: The module only reads.
    support: full
options:
  purpose:
    description: V(inspect) gives facts. V(plan) gives each switch's plan, and its rollback. V(roll_out)
      also gives the drift of all switches. V(journalled) plans the requests that their undo journals hold.
      V(restart) says which services must not be restarted.
    type: str
    required: true
    choices: [inspect, plan, roll_out, journalled, restart]
  wanted:
    description: By switch, its module's parameters. The controller has checked them. For V(restart), the
      lists C(services) and C(accept).
    type: dict
    required: true
  earlier:
    description: For V(plan), the same of the switches that will be in effect by then.
    type: dict
    version_added: 0.2.0
"""

EXAMPLES = "# Only the collection's own actions call it."

RETURN = r"""
refusals:
  description: By switch or service, why it would be refused.
  returned: for a plan or a restart
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.option import Option, argument_spec
from ..module_utils._core.response import respond


def main() -> None:
    options = {
        "purpose": Option("str", required=True, choices=("inspect", "plan", "roll_out", "journalled", "restart")),
        "wanted": Option("dict", required=True),
        "earlier": Option("dict"),
    }
    module = AnsibleModule(argument_spec=argument_spec(options), supports_check_mode=True)
    # The host compiles whatever is imported, on every call.
    if module.params["purpose"] == "inspect":
        from ..module_utils._switches.inspection import inspect

        respond(module, lambda host: inspect(host, module.params["wanted"]))
    else:
        from ..module_utils._switches.survey import answer

        respond(module, lambda host: answer(module, host))


if __name__ == "__main__":
    main()
