---
- name: Switch through the roles, with no leave to reboot
  hosts: vm
  gather_facts: false
  vars:
    hotpath_services: [api]
    hotpath_allow_restart: true
  roles:
    - role: hotpath.linux.cpu_mitigations
      cpu_mitigations_state: disabled
    - role: hotpath.linux.syscall_audit
      syscall_audit_state: disabled
    - role: hotpath.linux.netfilter
      netfilter_state: nftables
