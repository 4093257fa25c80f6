#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_network
short_description: Move Docker containers from published ports to host networking, or roll back
version_added: 0.2.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Checks that host networking would break nothing, and returns which containers to recreate. The module does not
    recreate them itself.
  - The result is read from the network namespace and the listening sockets of each container's processes. A new
    container gets 60 seconds to listen.
  - The risks for O(accept) are V(exposed_ports), V(filtered_ports), V(bypassed_rules) and V(lost_ipv6).
options:
  state:
    description:
      - V(host) requests that the containers run on the host's network, without Docker's bridge and NAT.
      - V(original) requests that each runs with the networks and published ports that it had before.
    type: str
    required: true
    choices: [host, original]
  containers:
    description: Docker containers, by name. A later call adds to the list.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Learn whether the API can move to the host's network, and what it gives up there
  hotpath.linux.container_network:
    state: host
    containers: [api]

- name: Roll back
  hotpath.linux.container_network:
    state: original
"""

RETURN = r"""
before:
  description: The facts before the call, as M(hotpath.linux.overhead_facts) describes them.
  returned: success
  type: dict
after:
  description: The facts after the call. In check mode they equal RV(before).
  returned: success
  type: dict
changes:
  description: What was done, or in check mode would be, in order.
  returned: success
  type: list
  elements: str
gives_up:
  description: The protection that is lost in this state, in plain sentences.
  returned: success
  type: list
  elements: str
pending:
  description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
  returned: success
  type: dict
host_network:
  description: By container, whether to recreate it on the host's network. If not, it gets its own networks and ports.
  returned: success
  type: dict
  sample: {api: true}
extra_hosts:
  description: By container, its own names, each with the address that it must have on the host's network.
  returned: success
  type: dict
  sample: {api: ["api:127.0.0.1"]}
refused:
  description: Whether the call was refused before it changed anything.
  returned: on a failure that the module handles
  type: bool
reverted:
  description: Private to the roles, and may change. Whether the host reverted the change by itself.
  returned: on a failure that the module handles
  type: bool
departures:
  description: Private to the roles, and may change. Differences from the requested state that no run can fix.
  returned: success
  type: list
  elements: str
previewed:
  description: Private to the roles, and may change. Whether this was check mode.
  returned: success
  type: bool
earlier_state:
  description: Private to the roles, and may change. The state that the undo journal held before the call.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import run_switch
from ..module_utils._switches.container_network.switch import SWITCH


def main() -> None:
    run_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
