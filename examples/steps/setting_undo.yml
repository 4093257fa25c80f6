---
# Undoes setting_apply.yml.

- name: Remove the setting
  ansible.builtin.file:
    path: "{{ setting_file }}"
    state: absent

- name: Restart the service
  ansible.builtin.import_tasks: setting_restart.yml
