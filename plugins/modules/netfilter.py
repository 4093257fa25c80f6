#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: netfilter
short_description: Move an iptables firewall to native nftables, remove it, or go back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Works on legacy and nft-backed iptables, IPv4 and IPv6, live and at boot.
  - If one rule cannot be translated exactly, nothing is migrated.
options:
  state:
    description:
      - V(nftables) translates the live rules, folding address lists into sets.
      - V(disabled) removes them. That needs V(open_firewall) in O(accept) and, for NAT, V(lost_nat).
      - V(original) undoes what this collection did, and needs no other option.
      - V(iptables_nft) is not supported yet, and is refused.
    type: str
    required: true
    choices: [iptables_nft, nftables, disabled, original]
  untracked_ports:
    description: Not supported yet; any value is refused.
    type: list
    elements: int
    default: []
  block_modules:
    description: Not supported yet; V(true) is refused.
    type: bool
    default: false
  confirm_timeout:
    description: Not supported yet; any number of seconds but V(0) is refused.
    type: int
"""

EXAMPLES = r"""
- name: Keep the firewall, and stop paying for each rule
  hotpath.linux.netfilter:
    state: nftables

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
pending:
  description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
  returned: success
  type: dict
previewed:
  description: Whether this was check mode.
  returned: success
  type: bool
earlier_state:
  description: The state that the journal held before the call, or null.
  returned: success
  type: str
options:
  description: The options in force, without O(state) and empty ones.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import run_switch
from ..module_utils._netfilter.switch import SWITCH


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "required": True, "choices": ["iptables_nft", "nftables", "disabled", "original"]},
            "untracked_ports": {"type": "list", "elements": "int", "default": []},
            "block_modules": {"type": "bool", "default": False},
            "confirm_timeout": {"type": "int"},
            "accept": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    run_switch(module, SWITCH)


if __name__ == "__main__":
    main()
