---
- name: Plan without writing
  ansible.builtin.include_tasks:
    file: call.yml
    apply:
      check_mode: true
      diff: false

- name: Hand the plan to the caller
  ansible.builtin.set_fact:
    __switch_preview: "{{ __switch_combined }}"
    __switch_permissions: "{{ __switch_allowed }}"
