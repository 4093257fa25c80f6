---
# The caller sets __switch_states (role: state), and tune also __switch_repeat. They are private, because
# -e seccomp_state=disabled would override a public name that a playbook passes to go back.
__switch_allowed:
  reboot: "{{ hotpath_allow_reboot | default(false) | hotpath.linux._truth('hotpath_allow_reboot') }}"
  restart: "{{ hotpath_allow_restart | default(false) | hotpath.linux._truth('hotpath_allow_restart') }}"
  recreate: "{{ __switch_recreate_tasks | length > 0 and hotpath_allow_restart | default(false) | hotpath.linux._truth('hotpath_allow_restart') }}"
__switch_recreate_tasks: "{{ seccomp_recreate_tasks | default('') | hotpath.linux._tasks_file('seccomp_recreate_tasks', playbook_dir) }}"
__switch_drain_tasks: "{{ hotpath_drain_tasks | default('') | hotpath.linux._tasks_file('hotpath_drain_tasks', playbook_dir) }}"
__switch_undrain_tasks: "{{ hotpath_undrain_tasks | default('') | hotpath.linux._tasks_file('hotpath_undrain_tasks', playbook_dir) }}"
__switch_checks_health: "{{ hotpath_health_url | default('', true) | length > 0 }}"
# On the way back, the options of the earlier request stand in for the role's variables.
__switch_options: "{{ __switch_round[__switch_name] | default({}) }}"
__switch_result_names: "{{ __switch_states | map('regex_replace', '$', '_result') | list }}"
__switch_results: "{{ dict(__switch_states | zip(query('ansible.builtin.vars', *__switch_result_names))) }}"
__switch_combined: "{{ __switch_results | hotpath.linux._combined }}"
