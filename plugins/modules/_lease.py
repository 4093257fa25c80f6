#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _lease
short_description: Give a tuning its lease on a canary, or release it (private)
version_added: 0.3.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own actions call it.
"""

RETURN = r"""
spared:
  description: The switches that someone else has switched, which the host will not put back.
  returned: when the lease is taken
  type: list
  elements: str
"""

from typing import TYPE_CHECKING, Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.host import Host
from ..module_utils._core.lease import Lease
from ..module_utils._core.machine import DRAINED
from ..module_utils._core.option import JOB, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._switches import lapse
from ..module_utils._switches.register import SWITCHES
from ..module_utils._timer import leasing

if TYPE_CHECKING:
    # So that Ansible ships them. The program that ends a lease is made of this module's files.
    from ..module_utils._switches import performers  # noqa: F401  # pylint: disable=unused-import


def _take(host: Host, seconds: int, replaces: str, **terms: Any) -> dict[str, Any]:
    taken = leasing.take(host, Lease(**terms), seconds, replaces, SWITCHES.values(), lapse.main)
    return {"spared": taken.spared, "drained": host.exists(DRAINED)}


def main() -> None:
    module = AnsibleModule(argument_spec=argument_spec(JOB))
    job = _take if module.params["job"] == "take" else leasing.release
    respond(module, lambda host: job(host, **module.params["arguments"]) or {})


if __name__ == "__main__":
    main()
