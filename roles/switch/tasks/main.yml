---
# For tune, which undoes a failed step itself.
- name: Switch
  ansible.builtin.import_tasks: converge.yml

- name: Check the service's health
  ansible.builtin.include_tasks: health.yml
  when: __switch_checks_health and not __switch_combined.previewed
