---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ hotpath_reboot_timeout | default(900) }}"
    # SSH answers before the services are up.
    test_command: sh -c '! systemctl is-system-running | grep -qE "initializing|starting"'
  when: __switch_due.reboot

- name: Restart the services
  ansible.builtin.systemd_service:
    name: "{{ __switch_service }}"
    state: restarted
  loop: "{{ __switch_due.restart }}"
  loop_control:
    loop_var: __switch_service

- name: Verify in the kernel
  ansible.builtin.import_tasks: call.yml

- name: Require that it took effect
  ansible.builtin.fail:
    msg: "{{ __switch_combined | hotpath.linux._without_effect(__switch_due) }}"
  when: __switch_combined | hotpath.linux._without_effect(__switch_due) | length > 0
