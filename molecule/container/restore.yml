---
- name: Restore
  ansible.builtin.import_playbook: hotpath.linux.restore
  vars:
    hotpath_hosts: api
    hotpath_allow_restart: true
