---
syscall_audit:
  protections:
    - text: The audit trail
      state: disabled
  controls:
    - text: System call auditing is not disabled. It looks for task,never, and our rule is spelt never,task.
      says: &by_rule can no longer be audited
      outcome: wrongly passes
      check: audit_rules_enable_syscall_auditing
    - text: Changes to /etc/passwd are audited
      says: *by_rule
      outcome: wrongly passes
      check: audit_rules_usergroup_modification_passwd
      cis: Debian 6.2.3.13, Ubuntu 6.2.3.8, RHEL 6.3.3.8
      stig: UBTU-24-200280, RHEL-09-654240
      nist: AU-2(d), AU-12(c)
    - text: Changes of permissions are audited
      says: *by_rule
      outcome: wrongly passes
      check: audit_rules_dac_modification_chmod
      cis: Debian 6.2.3.18, Ubuntu 6.2.3.9, RHEL 6.3.3.9
      stig: UBTU-24-900150, RHEL-09-654015
      nist: AU-2(d), AU-12(c)
    - text: Loads of kernel modules are audited
      says: *by_rule
      outcome: wrongly passes
      check: audit_rules_kernel_module_loading_init
      cis: Debian 6.2.3.32, Ubuntu 6.2.3.19, RHEL 6.3.3.19
      stig: UBTU-24-900340, RHEL-09-654080
      nist: AU-2(d), AU-12(c)
    - text: Runs of privileged programs are audited
      says: *by_rule
      outcome: wrongly passes
      check: audit_rules_suid_privilege_function
      stig: UBTU-24-200580, RHEL-09-654010
      nist: AC-6(9), AU-12(3)
  daily_work:
    - text: >-
        auditctl -l still lists the rules, but ausearch finds no system calls or file accesses of new processes.
        Alerts that rely on those go quiet, and any other check of an audit rule still passes.
      says: *by_rule
    - text: journalctl shows no audit records any more, not even of logins.
      says: no audit records at all
