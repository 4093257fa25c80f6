---
- name: Finish the restore
  ansible.builtin.import_playbook: ../../playbooks/restore.yml
  vars:
    hotpath_hosts: vm
    hotpath_allow_reboot: true
