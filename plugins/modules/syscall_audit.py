#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: syscall_audit
short_description: Exempt new processes from system call auditing, or roll back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: hotpath.linux.switch
description:
  - Adds the rule C(never,task), live and in C(/etc/audit/rules.d/). It never restarts auditd or reloads other rules.
  - Where journald alone switches auditing on, it tells journald not to, which needs a reboot.
options:
  state:
    description:
      - V(disabled) adds the audit rule C(never,task).
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also removes an existing C(never,task) rule, such as the distribution's, or the kernel parameter
        C(audit=0). V(original) restores those.
    type: str
    required: true
    choices: [enabled, disabled, original]
  services:
    description:
      - The systemd services that the change should apply to. The rule is consulted when a process starts, so those
        with older processes are returned as pending. A later call adds to the list.
      - An undo also finds whatever else has started under the rule. If that is not in this list, a reboot is pending.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Stop auditing the system calls of new processes
  hotpath.linux.syscall_audit:
    state: disabled
    services: [api]

- name: Roll back
  hotpath.linux.syscall_audit:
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
from ..module_utils._switches.audit.switch import SWITCH


def main() -> None:
    run_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
