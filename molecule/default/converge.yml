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
  post_tasks:
    - name: Check the facts that the roles left
      ansible.builtin.assert:
        that:
          - ansible_facts.hotpath_seccomp.services['api.service'].filtered == ansible_check_mode
          - ansible_facts.hotpath_netfilter.switched == (none if ansible_check_mode else 'nftables')
          - ansible_facts.hotpath_cpu_mitigations.vulnerabilities | length > 0
          - ansible_facts.hotpath_syscall_audit.summary == 'unknown'
