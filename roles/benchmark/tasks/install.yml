---
- name: Install the missing load tools
  ansible.builtin.import_tasks: prepare.yml
  vars:
    __benchmark_phase: install
