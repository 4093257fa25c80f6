#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _lease
short_description: Give a tuning its lease on a canary, or release it (private)
version_added: 0.3.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the playbook C(tune), and may differ in any release.
attributes:
  check_mode:
    description: A tuning takes no lease in check mode.
    support: none
options:
  run:
    description: The run of C(tune) that asks.
    type: str
    required: true
  terms:
    description: The tuning, its holder, the seconds, and the run that it replaces. Without them, the lease is released.
    type: dict
"""

EXAMPLES = "# Only the collection's own actions call it."

RETURN = r"""
spared:
  description: The switches that someone else has switched, which the host will not put back.
  returned: when the lease is taken
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.host import Host
from ..module_utils._core.lease import Lease
from ..module_utils._core.machine import DRAINED
from ..module_utils._core.response import respond
from ..module_utils._switches import lapse
from ..module_utils._switches.register import SWITCHES
from ..module_utils._timer import leasing


def _answer(host: Host, run: str, terms: dict[str, Any] | None) -> dict[str, Any]:
    if not terms:
        leasing.release(host, run)
        return {"changed": False}
    asked = Lease(run, terms["tuning"], terms["holder"], terms["process"])
    taken = leasing.take(host, asked, terms["seconds"], terms["replaces"], SWITCHES.values(), lapse.main)
    return {"changed": False, "spared": taken.spared, "drained": host.exists(DRAINED)}


def main() -> None:
    module = AnsibleModule(argument_spec={"run": {"type": "str", "required": True}, "terms": {"type": "dict"}})
    respond(module, lambda host: _answer(host, module.params["run"], module.params["terms"]))


if __name__ == "__main__":
    main()
