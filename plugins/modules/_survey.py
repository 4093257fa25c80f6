#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _survey
short_description: Look at several switches in one call (private)
version_added: 0.1.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own actions call it.
"""

RETURN = r"""
refusals:
  description: By switch or service, why it would be refused.
  returned: for a plan or a restart
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.option import JOB, argument_spec
from ..module_utils._core.response import respond


def main() -> None:
    module = AnsibleModule(argument_spec=argument_spec(JOB), supports_check_mode=True)
    job, arguments = module.params["job"], module.params["arguments"]
    # The host compiles whatever is imported, on every call.
    if job == "inspect":
        from ..module_utils._switches.inspection import inspect

        respond(module, lambda host: inspect(host, **arguments))
    else:
        from ..module_utils._switches.survey import answer

        respond(module, lambda host: answer(module, host, job, arguments))


if __name__ == "__main__":
    main()
