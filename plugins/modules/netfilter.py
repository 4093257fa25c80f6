#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: netfilter
short_description: Move an iptables firewall to nftables, remove it, or roll back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: [hotpath.linux.switch, hotpath.linux.switch.timer]
description:
  - Works on legacy and nft-backed iptables, IPv4 and IPv6, live and at boot.
  - Before the live rules change, the host arms a rollback timer. The change is kept, and made persistent, only after a
    new SSH connection and the health check have succeeded.
  - A rule that someone adds meanwhile stays in force.
  - If one rule cannot be translated exactly, nothing is migrated. A rate limit that nftables can only approximate
    needs V(approximate_rate_limits) in O(accept).
options:
  state:
    description:
      - V(nftables) translates the live rules, folding lists into sets. Later calls translate and load the saved rules
        whenever those have changed.
      - V(nftables) needs V(unsaved_rules) if the live and the saved rules differ, and V(later_rules) if a job or
        service changes iptables rules.
      - V(iptables_nft) moves them to the nft back end as they are, and points the alternatives there.
      - V(disabled) removes them and unloads their modules. That needs V(open_firewall) in O(accept). It also needs
        V(lost_nat) if the rules do NAT, and V(docker_networking) to turn off Docker's iptables and bridge.
      - V(disabled) turns IP forwarding off where the rules let nothing be routed. On a router, it needs
        V(open_routing).
      - V(disabled) also switches ufw and firewalld off. It stops fail2ban if you accept V(lost_bans), and
        C(nftables.service) only if you accept V(native_firewall).
      - V(original) undoes what this collection did, and needs no other option. It loads the saved rules if those
        have changed. With V(lost_saved_edits), it writes back a file that has lost its rules.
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

- name: Remove the firewall, on a host that is behind another firewall
  hotpath.linux.netfilter:
    state: disabled
    block_modules: true
    accept: [open_firewall]

- name: Roll back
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
  description: The protection that is lost in this state, in plain sentences.
  returned: success
  type: list
  elements: str
details:
  description: How many rules the state concerns.
  returned: success
  type: list
  elements: str
kept_modules:
  description: With O(state=disabled), each firewall module that is still loaded, and why. Not known in check mode
    while there is something to change.
  returned: success
  type: dict
tracking_held_by:
  description: With O(state=disabled), what still makes the kernel track connections. Empty once tracking is off, and
    in check mode while there is something to change.
  returned: success
  type: list
  elements: str
pending:
  description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
  returned: success
  type: dict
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

from ..module_utils._switches.firewall.switch import SWITCH
from ..module_utils._timer.entry import run_timed_switch


def main() -> None:
    run_timed_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
