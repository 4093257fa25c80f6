---
- name: Preview the step
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: preview
  vars:
    __switch_states: "{{ __tune_step.states }}"

- name: Schedule the step
  ansible.builtin.set_fact:
    __tune_steps: >-
      {{ __tune_steps
         + [__tune_step | hotpath.linux._scheduled(__switch_preview, __switch_permissions, __tune_settings.pairs)] }}
