#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _containers
short_description: Keep containers safe while they are recreated (private)
version_added: 0.3.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own actions call it.
"""

RETURN = r"""
faults:
  description: By container, why that failed.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import lock, tenancy
from ..module_utils._core.host import Host
from ..module_utils._core.option import JOB, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._system.containers.recreation import calls


def _answer(module: AnsibleModule, host: Host, job: str, containers: dict[str, Any]) -> dict[str, Any]:
    """`keep` and `halt` come before the user's tasks, and `verify` after them. `release` then discards the old
    containers, or `put_back` the new ones. `recover` ends what a killed run has left."""
    if job == "recover":
        # What a tuning that lives has under way is not left over.
        tenancy.require_free(host)
    with lock.exclusive():
        answer = calls.keep(host, containers) if job == "keep" else calls.finish(host, job, containers)
    for warning in answer.pop("warnings"):
        module.warn(warning)
    return answer


def main() -> None:
    module = AnsibleModule(argument_spec=argument_spec(JOB))
    respond(module, lambda host: _answer(module, host, module.params["job"], module.params["arguments"]))


if __name__ == "__main__":
    main()
