---
- name: Restore, with no leave to reboot
  ansible.builtin.import_playbook: hotpath.linux.restore
  vars:
    hotpath_hosts: vm
    hotpath_allow_restart: true
