---
- name: Finish the restore
  ansible.builtin.import_playbook: hotpath.linux.restore
  vars:
    hotpath_hosts: vm
    hotpath_allow_reboot: true
