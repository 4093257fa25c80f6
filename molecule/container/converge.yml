---
- name: Switch through the roles
  hosts: api
  gather_facts: false
  vars:
    hotpath_allow_restart: true
    hotpath_health_url: http://127.0.0.1:8080/
  roles:
    - role: hotpath.linux.seccomp
      seccomp_state: disabled
      seccomp_services: api
    - role: hotpath.linux.netfilter
      netfilter_state: nftables
    # Without a state, a role only gathers its facts.
    - role: hotpath.linux.cpu_mitigations
    - role: hotpath.linux.syscall_audit
