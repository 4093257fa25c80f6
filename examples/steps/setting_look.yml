---
# A hidden copy beside setting_file shows that this step wrote that, and whether it was edited since.

- name: Name the copy
  ansible.builtin.set_fact:
    setting_copy: "{{ setting_file | dirname }}/.{{ setting_file | basename }}.tried"

- name: Look for the file
  ansible.builtin.stat:
    path: "{{ setting_file }}"
  register: setting_found

- name: Look for the copy
  ansible.builtin.stat:
    path: "{{ setting_copy }}"
  register: setting_copied

- name: Compare them
  ansible.builtin.set_fact:
    setting_is_ours: "{{ setting_found.stat.checksum | default('no file') == setting_copied.stat.checksum | default('no copy') }}"
