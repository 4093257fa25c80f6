---
argument_specs:
  main:
    short_description: Exempt new processes from system call auditing, or go back
    description:
      - Calls M(hotpath.linux.syscall_audit) and leaves its last result in C(syscall_audit_result).
      - Restarts, reboots and checks health as C(hotpath_allow_restart), C(hotpath_allow_reboot) and
        C(hotpath_health_url) say.
    options:
      syscall_audit_state:
        description:
          - V(disabled) adds the rule.
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) also lifts a stock C(never,task) or C(audit=0). V(original) puts those back.
          - Unset, the role only gathers its facts.
        type: str
        choices: [enabled, disabled, original]
      syscall_audit_services:
        description:
          - The systemd services that should follow the change. The rule is consulted when a process starts, so those
            with older processes are returned as pending. A later call adds to the list.
          - The default is C(hotpath_services).
        type: list
        elements: str
      syscall_audit_accept:
        description: Risks that you accept, by name. The default is C(hotpath_accept).
        type: list
        elements: str
