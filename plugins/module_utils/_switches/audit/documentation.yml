---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: syscall_audit
short_description: Exempt new processes from system call auditing, or roll back
version_added: 0.1.0
description:
  - Adds the rule C(never,task), live and in C(/etc/audit/rules.d/). It never restarts auditd or reloads other rules.
  - Where journald alone switches auditing on, it tells journald not to, which needs a reboot.
  - At boot, C(augenrules) copies the rule into C(/etc/audit/audit.rules) and creates C(audit.rules.prev). The undo
    restores both. If you have since added or removed a C(never,task) of your own, it follows your files.
  - It tests what the host's C(auditctl) can do. Releases 4.0.5 and 4.1.0 cannot put the rule before an C(always,task),
    and 4.0.4 cannot delete one, so there it writes only the file.
options:
  state:
    description:
      - V(disabled) adds the audit rule C(never,task).
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also removes an existing C(never,task) rule, such as the distribution's, or the kernel parameter
        C(audit=0). V(original) restores those.
  services:
    description:
      - The systemd services that the change should apply to. The rule is consulted when a process starts, so those with
        older processes are returned as pending. A later call adds to the list.
      - An undo also finds whatever else has started under the rule. If that is not in this list, a reboot is pending.
fact:
  - C(hook), which new processes are hooked. One of C(never_enabled), C(all), C(some), C(none) and C(unknown).
  - C(enabled), C(switched_on_by), C(locked), C(locked_at_boot), C(never_task) and C(never_task_at_boot).
  - The live C(rules), and C(load_failure) where a stored rule stops the loading of those after it.
examples: |
  - name: Stop auditing the system calls of new processes
    hotpath.linux.syscall_audit:
      state: disabled
      services: [api]

  - name: Roll back
    hotpath.linux.syscall_audit:
      state: original
role_examples: |
  - name: Stop auditing the API's system calls
    ansible.builtin.include_role:
      name: hotpath.linux.syscall_audit
    vars:
      syscall_audit_state: disabled
      syscall_audit_services: [api]
      hotpath_allow_restart: true
