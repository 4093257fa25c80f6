---
- name: Print the summary # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ ansible_play_hosts_all | hotpath.linux._summary(hostvars, __rollout_playbook, ansible_check_mode) }}"
  run_once: true

- name: Fail where the roll-out did
  ansible.builtin.fail:
    msg: "{{ __switch_report.reason }}"
  when: >-
    __switch_report | default({}) | hotpath.linux._is_failure
    or __switch_report.outcome | default('') == 'drifted' and hotpath_fail_on_drift | default(false) | hotpath.linux._truth('hotpath_fail_on_drift')

- name: Fail for a host that Ansible has dropped # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.fail:
    msg: The roll-out stopped at a host that was lost.
  run_once: true
  when: ansible_play_hosts_all | hotpath.linux._any_failure(hostvars, '__switch_report')

- name: Forget the outcomes, in case another roll-out follows
  ansible.builtin.set_fact: # noqa: run-once[task] (the strategy is linear)
    __switch_report: {}
  run_once: true
