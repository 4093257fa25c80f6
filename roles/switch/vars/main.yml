---
# The caller sets __switch_states (role: state), and tune also __switch_repeat. They are private, because
# -e seccomp_state=disabled would override a public name that a playbook passes to go back.
__switch_allowed:
  reboot: "{{ hotpath_allow_reboot | default(false) | bool }}"
  restart: "{{ hotpath_allow_restart | default(false) | bool }}"
  recreate: "{{ hotpath_allow_restart | default(false) | bool and __switch_recreate_tasks | length > 0 }}"
__switch_recreate_tasks: "{{ seccomp_recreate_tasks | default('', true) }}"
# Beside the user's playbook or, under the collection's own playbooks, in the working directory.
__switch_recreate_path: >-
  {{ [playbook_dir, '.' | realpath] | product([__switch_recreate_tasks | expanduser]) | map('path_join')
     | select('file') | first | default('') }}
__switch_result_names: "{{ __switch_states | map('regex_replace', '$', '_result') | list }}"
__switch_combined: >-
  {{ dict(__switch_states | zip(query('ansible.builtin.vars', *__switch_result_names))) | hotpath.linux._combined }}
