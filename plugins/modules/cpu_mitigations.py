#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_mitigations
short_description: Switch CPU speculation mitigations off, or roll back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Sets kernel parameters for GRUB (Debian, Ubuntu, Amazon Linux 2, and BLS entries) and for systemd-boot (entries and
    unified kernel images), and reads them back.
  - GRUB's menu is replaced only if each entry then differs by these parameters alone. Otherwise the call fails.
  - Called again after the reboot, it fails if sysfs does not show the requested state.
options:
  state:
    description:
      - V(disabled) switches the chosen mitigations off.
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also overrides kernel parameters that someone else set to switch a mitigation off. V(original)
        restores them.
    type: str
    required: true
    choices: [enabled, disabled, original]
  preset:
    description:
      - V(api_server) is Spectre v1 and v2, Meltdown, MDS and TAA, and any mitigation that the kernel couples to them on
        this CPU.
      - V(all) is C(mitigations=off), or the individual kernel parameters where O(keep) needs them.
    type: str
    choices: [api_server, all]
    default: api_server
  vulnerabilities:
    description:
      - The vulnerabilities whose mitigations to switch off, instead of O(preset). Takes sysfs names and common ones,
        such as V(pti) and V(taa).
    type: list
    elements: str
    default: []
  keep:
    description: The vulnerabilities to keep mitigated, even where someone else's kernel parameter switches that off.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Switch off what costs an API server most, but keep page table isolation
  hotpath.linux.cpu_mitigations:
    state: disabled
    keep: [meltdown]

- name: Roll back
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
  description: The protection that is lost in this state, in plain sentences.
  returned: success
  type: list
  elements: str
parts:
  description:
    - For C(disabled), the groups of running mitigations that can be switched off separately.
    - Each has a C(name), the C(options) that select only that group, and what it C(gives_up).
  returned: success
  type: list
  elements: dict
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

from ..module_utils._core.entry import run_switch
from ..module_utils._switches.mitigations.switch import SWITCH


def main() -> None:
    run_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
