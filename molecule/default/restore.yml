---
- name: Restore
  ansible.builtin.import_playbook: ../../playbooks/restore.yml
  vars:
    hotpath_hosts: api
    hotpath_allow_restart: true
