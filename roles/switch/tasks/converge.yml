---
- name: Switch
  ansible.builtin.import_tasks: call.yml

- name: Decide on a reboot or restart
  ansible.builtin.set_fact:
    __switch_due: "{{ __switch_combined | hotpath.linux._due(__switch_allowed, __switch_repeat | default({})) }}"
    __switch_first_results: "{{ __switch_results }}"

- name: Bring the change into effect
  ansible.builtin.include_tasks: settle.yml
  when: __switch_due.reboot or __switch_due.restart | length > 0 or __switch_due.recreate | length > 0

- name: Say what is still needed
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} still needs {{ __switch_combined | hotpath.linux._still_needed | join(' and ') }}."
  when: __switch_combined | hotpath.linux._still_needed | length > 0
