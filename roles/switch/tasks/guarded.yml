---
# For a switch role that someone includes.
- name: Plan
  ansible.builtin.import_tasks: survey.yml

- name: Raise any refusal before the first change
  ansible.builtin.fail:
    msg: "{{ __switch_survey | hotpath.linux._objection }}"
  when: __switch_survey | hotpath.linux._objection | length > 0

- name: Change
  ansible.builtin.import_tasks: change.yml
