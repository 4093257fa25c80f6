---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ hotpath_reboot_timeout | default(900) }}"
    # SSH answers before the services are up.
    test_command: sh -c '! systemctl is-system-running | grep -qE "initializing|starting"'
  when: __switch_due.reboot

- name: Restart, or go back
  when: __switch_due.restart | length > 0
  block:
    - name: Restart the services
      ansible.builtin.import_tasks: restart.yml
  rescue:
    - name: Go back after a failed restart
      ansible.builtin.include_tasks: retreat.yml

- name: Have the containers recreated
  ansible.builtin.include_tasks: "{{ __switch_recreate_path }}"
  loop: "{{ __switch_due.recreate }}"
  loop_control:
    loop_var: seccomp_container # noqa: loop-var-prefix (public: the user's tasks read it)
  vars:
    seccomp_security_opts: "{{ __switch_combined.security_opts[seccomp_container] }}" # noqa: var-naming[no-role-prefix]

- name: Verify in the kernel
  ansible.builtin.import_tasks: call.yml

- name: Require that it took effect
  ansible.builtin.fail:
    msg: "{{ __switch_combined | hotpath.linux._without_effect(__switch_due) }}"
  when: __switch_combined | hotpath.linux._without_effect(__switch_due) | length > 0
