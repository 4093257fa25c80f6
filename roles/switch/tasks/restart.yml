---
- name: Restart the services
  ansible.builtin.command:
    argv: "{{ ['sh', '-c', __switch_script, 'sh'] + __switch_due.restart }}"
    expand_argument_vars: false
  vars:
    # Without the reset, tune's restarts or a crash loop would run into the start limit of a unit or of its socket.
    __switch_script: >-
      for unit; do systemctl reset-failed -- "$unit" "${unit%.service}.socket" 2>/dev/null; done;
      systemctl restart -- "$@"
  changed_when: true
