---
- name: Preview the step
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: preview
  vars:
    __switch_states: "{{ __tune_previewed.states }}"

- name: Note the preview
  ansible.builtin.set_fact:
    __tune_previews: "{{ __tune_previews + [__switch_preview] }}"
