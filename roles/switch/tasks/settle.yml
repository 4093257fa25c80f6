---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ hotpath_reboot_timeout | default(900) }}"
    # SSH answers before the services are up.
    test_command: sh -c '! systemctl is-system-running | grep -qE "initializing|starting"'
  when: __switch_due.reboot

- name: Restart the services
  ansible.builtin.command:
    argv: "{{ ['sh', '-c', __switch_script, 'sh'] + __switch_due.restart }}"
    expand_argument_vars: false
  vars:
    # Without the reset, tune's restarts or a crash loop would run into the unit's start limit.
    __switch_script: systemctl reset-failed -- "$@"; systemctl restart -- "$@"
  changed_when: true
  when: __switch_due.restart | length > 0

- name: Verify in the kernel
  ansible.builtin.import_tasks: call.yml

- name: Require that it took effect
  ansible.builtin.fail:
    msg: "{{ __switch_combined | hotpath.linux._without_effect(__switch_due) }}"
  when: __switch_combined | hotpath.linux._without_effect(__switch_due) | length > 0
