---
- name: Read the journals
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: preview
  vars:
    __switch_states: "{{ __tune_opened.leftovers[inventory_hostname].states }}"

- name: Require that the tuning made their latest change
  hotpath.linux._tuning:
    event: claim

- name: Undo it
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_states: "{{ __tune_opened.leftovers[inventory_hostname].states }}"
    __switch_repeat: "{{ __tune_opened.leftovers[inventory_hostname].repeat }}"
