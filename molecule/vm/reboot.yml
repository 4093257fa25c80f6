---
- name: Finish the change, now with leave to reboot
  hosts: vm
  gather_facts: false
  vars:
    hotpath_allow_reboot: true
  roles:
    - role: hotpath.linux.cpu_mitigations
      cpu_mitigations_state: disabled
