---
- name: Choose what to take back
  ansible.builtin.set_fact:
    __switch_failure: "{{ ansible_failed_result.stderr | default(ansible_failed_result.msg, true) }}"
    __switch_retreat: "{{ __switch_combined | hotpath.linux._retreat(__switch_states) }}"

- name: Take it back
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_states: "{{ __switch_retreat }}"
    __switch_repeat:
      restart: "{{ __switch_due.restart }}"
  when: __switch_retreat | length > 0

- name: Report the failed restart
  ansible.builtin.fail:
    msg: >-
      A restart failed: {{ __switch_failure }}
      {{ __switch_retreat | ternary('So ' ~ __switch_retreat | join(' and ') ~ ' was undone, and the services run again.', '') }}
