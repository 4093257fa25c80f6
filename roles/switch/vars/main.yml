---
# The caller sets __switch_states (role: state), and tune also __switch_repeat. They are private, because
# -e seccomp_state=disabled would override a public name that a playbook passes to go back.
__switch_allowed:
  reboot: "{{ hotpath_allow_reboot | default(false) | bool }}"
  restart: "{{ hotpath_allow_restart | default(false) | bool }}"
__switch_result_names: "{{ __switch_states | map('regex_replace', '$', '_result') | list }}"
__switch_combined: >-
  {{ dict(__switch_states | zip(query('ansible.builtin.vars', *__switch_result_names))) | hotpath.linux._combined }}
