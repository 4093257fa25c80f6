---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ hotpath_reboot_timeout | default(900) }}"
    # SSH answers before the services are up.
    test_command: sh -c '! systemctl is-system-running | grep -qE "initializing|starting"'
  register: __switch_reboot
  when: __switch_due.reboot

- name: Restart the services
  ansible.builtin.command:
    argv: "{{ ['sh', '-c', __switch_script, 'sh'] + __switch_due.restart }}"
    expand_argument_vars: false
  vars:
    # Without the reset, tune's restarts or a crash loop would run into the start limit of a unit or of its socket.
    __switch_script: >-
      for unit; do systemctl reset-failed -- "$unit" "${unit%.service}.socket" 2>/dev/null; done;
      systemctl restart -- "$@"
  register: __switch_restart
  changed_when: true
  when: __switch_due.restart | length > 0

- name: Stop at a lost connection
  ansible.builtin.fail:
    msg: "{{ {'reboot': __switch_reboot, 'restart': __switch_restart} | hotpath.linux._lost_connection }}"
  when: __switch_reboot is unreachable or __switch_restart is unreachable

- name: Have the containers recreated
  ansible.builtin.include_tasks: "{{ __switch_recreate_tasks }}"
  loop: "{{ __switch_due.recreate | list }}"
  loop_control:
    loop_var: seccomp_container # noqa: loop-var-prefix (public: the user's tasks read it)
  vars:
    seccomp_security_opts: "{{ __switch_due.recreate[seccomp_container] }}" # noqa: var-naming[no-role-prefix]

- name: Verify in the kernel
  ansible.builtin.import_tasks: call.yml

- name: Require that it took effect
  ansible.builtin.fail:
    msg: "{{ __switch_combined | hotpath.linux._without_effect(__switch_due) }}"
  when: __switch_combined | hotpath.linux._without_effect(__switch_due) | length > 0
