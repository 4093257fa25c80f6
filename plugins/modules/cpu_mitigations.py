#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_mitigations
short_description: Switch CPU speculation mitigations off, or back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Sets kernel parameters for GRUB (Debian, Ubuntu, Amazon Linux 2, and BLS entries), and reads the entries back.
  - Called again after the reboot, it fails if sysfs does not show what was asked.
options:
  state:
    description:
      - V(disabled) switches the chosen mitigations off.
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also lifts the parameters of others that switch a mitigation off, until V(original).
    type: str
    required: true
    choices: [enabled, disabled, original]
  preset:
    description:
      - V(api_server) is Spectre v1 and v2, Meltdown, MDS and TAA, and what the kernel ties to them on this CPU.
      - V(all) is C(mitigations=off), or the single parameters where O(keep) needs them.
    type: str
    choices: [api_server, all]
    default: api_server
  vulnerabilities:
    description: Switch off these in place of O(preset). Takes sysfs names and common ones, such as V(pti) and V(taa).
    type: list
    elements: str
    default: []
  keep:
    description: Have these mitigated, even where someone else's parameter switches them off.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Switch off what costs an API server most, but keep page table isolation
  hotpath.linux.cpu_mitigations:
    state: disabled
    keep: [meltdown]

- name: Go back
  hotpath.linux.cpu_mitigations:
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

from ..module_utils._core.entry import run_switch
from ..module_utils._switches.mitigations.switch import SWITCH


def main() -> None:
    run_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
