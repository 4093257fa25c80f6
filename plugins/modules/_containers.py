#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _containers
short_description: Keep containers safe while they are recreated (private)
version_added: 0.3.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's own roles and playbooks. It may differ in any release.
attributes:
  check_mode:
    description: It is not called in check mode.
    support: none
options:
  purpose:
    description: V(keep) comes before the user's tasks, and V(verify) after them. V(release) then discards the old
      containers, or V(put_back) the new ones. V(recover) ends what a killed run has left.
    type: str
    required: true
    choices: [keep, verify, release, put_back, recover]
  containers:
    description: By name, and for V(keep) with the terms for each.
    type: dict
    default: {}
"""

EXAMPLES = "# Only the collection's own actions call it."

RETURN = r"""
faults:
  description: By container, why that failed.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import lease, lock
from ..module_utils._core.host import Host
from ..module_utils._core.option import Option, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._system.containers.recreation import calls


def main() -> None:
    purpose = Option("str", required=True, choices=("keep", "verify", "release", "put_back", "recover"))
    module = AnsibleModule(argument_spec=argument_spec({"purpose": purpose, "containers": Option("dict", {})}))

    def work(host: Host) -> dict[str, Any]:
        purpose, containers = module.params["purpose"], module.params["containers"]
        if purpose == "recover":
            # What a tuning that lives has under way is not left over.
            lease.require_free(host)
        with lock.exclusive():
            answer = calls.keep(host, containers) if purpose == "keep" else calls.finish(host, purpose, containers)
        for warning in answer.pop("warnings"):
            module.warn(warning)
        return answer

    respond(module, work)


if __name__ == "__main__":
    main()
