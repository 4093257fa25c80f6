---
- name: Mark the host as drained, so that a later run can put it back
  ansible.builtin.file:
    path: "{{ __switch_survey.drain_marker }}"
    state: touch
    follow: false
    mode: "0600"
  ignore_unreachable: true

- name: Note it
  ansible.builtin.set_fact:
    __switch_drained: true

- name: Run your drain tasks
  ansible.builtin.include_tasks: "{{ __switch_drain_tasks }}"
  when: __switch_drain_tasks | length > 0
