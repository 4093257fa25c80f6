---
- name: Call each switch
  ansible.builtin.include_role:
    name: hotpath.linux.{{ __switch_name }}
    tasks_from: call
  loop: "{{ __switch_states | list }}"
  loop_control:
    loop_var: __switch_name

- name: Stop at a lost connection
  ansible.builtin.fail:
    msg: "{{ __switch_results | hotpath.linux._lost_connection }}"
  when: __switch_results | hotpath.linux._lost_connection | length > 0
