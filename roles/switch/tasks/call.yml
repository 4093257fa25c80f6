---
- name: Require the tasks that recreate containers
  ansible.builtin.fail:
    msg: >-
      seccomp_recreate_tasks names {{ __switch_recreate_tasks }}, which is neither beside the playbook nor in the
      working directory. Give its full path.
  when: __switch_recreate_tasks | length > 0 and __switch_recreate_path | length == 0

- name: Call each switch
  ansible.builtin.include_role:
    name: hotpath.linux.{{ __switch_name }}
    tasks_from: call
  loop: "{{ __switch_states | list }}"
  loop_control:
    loop_var: __switch_name
