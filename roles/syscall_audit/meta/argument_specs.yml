---
argument_specs:
  main:
    short_description: Exempt new processes from system call auditing, or roll back
    description:
      - Calls M(hotpath.linux.syscall_audit) and leaves its last result in C(syscall_audit_result).
      - Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles share.
    examples: |
      - name: Stop auditing the API's system calls
        ansible.builtin.include_role:
          name: hotpath.linux.syscall_audit
        vars:
          syscall_audit_state: disabled
          syscall_audit_services: [api]
          hotpath_allow_restart: true
    options:
      syscall_audit_state:
        description:
          - V(disabled) adds the audit rule C(never,task).
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) also removes an existing C(never,task) rule, such as the distribution's, or the kernel parameter
            C(audit=0). V(original) restores those.
          - Unset, the role only gathers its facts.
        type: str
        choices: [enabled, disabled, original]
      syscall_audit_services:
        description:
          - The systemd services that the change should apply to. The rule is consulted when a process starts, so those
            with older processes are returned as pending. A later call adds to the list.
          - An undo also finds whatever else has started under the rule. If that is not in this list, a reboot is pending.
          - The default is O(hotpath_services).
        type: list
        elements: str
      syscall_audit_accept:
        description: Risks that you accept, by name. The default is O(hotpath_accept).
        type: list
        elements: str
      hotpath_services:
        description: The API's systemd services, for every switch.
        type: list
        elements: str
        default: []
      hotpath_allow_restart:
        description:
          - Whether the named services may be restarted where a change needs it.
          - A service that was running must then stay up for 3 seconds, or the change is undone.
        type: bool
        default: false
      hotpath_allow_reboot:
        description: Whether a host may be rebooted where a change needs it.
        type: bool
        default: false
      hotpath_reboot_timeout:
        description: Seconds to wait for a host to come back from a reboot.
        type: int
        default: 900
      hotpath_reconnect_timeout:
        description: Seconds to wait for a host to answer, in order to undo a change that failed.
        type: int
        default: 60
      hotpath_health_url:
        description:
          - A URL that the host itself requests after every change. It must return 200, and is kept out of logs.
          - Only redirects to the same host name and path are followed.
        type: str
      hotpath_health_retries:
        description: How many times to retry the health check, two seconds apart.
        type: int
        default: 15
      hotpath_health_validate_certs:
        description: Whether the certificate of an HTTPS health URL must be valid. Turn it off for a self-signed one.
        type: bool
        default: true
      hotpath_accept:
        description: Risks that you accept, by name, for every switch.
        type: list
        elements: str
        default: []
      hotpath_decision:
        description:
          - The mapping that C(tune) writes to C(decision.yml). The risks that the canaries accepted do not count
            for other hosts.
          - The mitigations that it lists under C(adds) are added to your own C(cpu_mitigations_keep).
        type: dict
