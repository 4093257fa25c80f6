#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: netfilter
short_description: Move an iptables firewall to nftables, remove it, or go back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Works on legacy and nft-backed iptables, IPv4 and IPv6, live and at boot.
  - Before the live rules change, the host arms a timer that puts them back. The change is kept, and set for boot,
    only after a new SSH connection and the health check have passed it.
  - A rule that someone adds meanwhile stays in force.
  - If one rule cannot be translated exactly, nothing is migrated.
options:
  state:
    description:
      - V(nftables) translates the live rules, folding lists into sets.
      - V(iptables_nft) moves them to the nft back end as they are, and points the alternatives there.
      - V(disabled) removes them and unloads their modules. That needs V(open_firewall) in O(accept), for NAT
        V(lost_nat), and to turn off Docker's iptables and bridge V(docker_networking).
      - V(original) undoes what this collection did, and needs no other option.
    type: str
    required: true
    choices: [iptables_nft, nftables, disabled, original]
  untracked_ports:
    description:
      - With O(state=nftables), the API's ports, to exempt from connection tracking along with their replies.
      - Refused where the rules need tracking for them.
    type: list
    elements: int
    default: []
  block_modules:
    description: With O(state=disabled), keep the firewall's kernel modules from loading again, also at boot.
    type: bool
    default: false
  confirm_timeout:
    description:
      - Seconds after which the host reverts a change that is not confirmed, from 5 to 3600.
      - The task waits at most 60 seconds longer than that for a host that does not answer.
      - V(0) does without the timer and the health checks.
    type: int
    default: 120
  health_url:
    description:
      - A URL that the host itself requests before a change is confirmed. It must answer 200.
      - The default is the variable C(hotpath_health_url).
    type: str
  external_health_url:
    description:
      - A URL that the controller requests before a change is confirmed. It must answer 200.
      - Use it where the service is reached through NAT or a rule that the host's own requests do not meet.
    type: str
  health_retries:
    description:
      - How often to ask again, two seconds apart and within O(confirm_timeout).
      - The variable C(hotpath_health_retries) replaces the default.
    type: int
    default: 15
  health_validate_certs:
    description:
      - Whether the certificate of an HTTPS health URL must be valid.
      - The variable C(hotpath_health_validate_certs) replaces the default.
    type: bool
    default: true
  alternation:
    description: Private to the playbook C(tune). The module's action plugin refuses it from a task.
    type: dict
  confirmation:
    description: Private to the module's action plugin, which refuses it from a task.
    type: dict
"""

EXAMPLES = r"""
- name: Keep the firewall, and stop paying for each rule
  hotpath.linux.netfilter:
    state: nftables

- name: Also stop tracking the API's connections, and revert unless the API still answers
  hotpath.linux.netfilter:
    state: nftables
    untracked_ports: [8080]
    health_url: http://127.0.0.1:8080/

- name: Remove the firewall, on a host that another one guards
  hotpath.linux.netfilter:
    state: disabled
    block_modules: true
    accept: [open_firewall]

- name: Go back
  hotpath.linux.netfilter:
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
  description: The protection that this state loses, in plain sentences.
  returned: success
  type: list
  elements: str
kept_modules:
  description: With O(state=disabled), each firewall module that is still loaded, and why. Not known in check mode
    while there is something to change.
  returned: success
  type: dict
pending:
  description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
  returned: success
  type: dict
refused:
  description: Whether the call was refused before its first write.
  returned: on a failure that the module foresaw
  type: bool
reverted:
  description: Private to the roles, and may change. Whether the host reverted the change by itself.
  returned: on a failure that the module foresaw
  type: bool
departures:
  description: Private to the roles, and may change. Where the host differs from the request in a way that no run mends.
  returned: success
  type: list
  elements: str
previewed:
  description: Private to the roles, and may change. Whether this was check mode.
  returned: success
  type: bool
earlier_state:
  description: Private to the roles, and may change. The state that the journal held before the call.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.switch import PRIVATE_OPTIONS
from ..module_utils._core.timer.confirmation import run_timed_switch
from ..module_utils._switches.firewall.switch import SWITCH


def main() -> None:
    run_timed_switch(AnsibleModule({**SWITCH.argument_spec, **PRIVATE_OPTIONS}, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
