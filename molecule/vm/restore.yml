---
- name: Restore, with no leave to reboot
  ansible.builtin.import_playbook: ../../playbooks/restore.yml
  vars:
    hotpath_hosts: vm
    hotpath_allow_restart: true
