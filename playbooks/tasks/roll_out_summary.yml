---
- name: Gather the outcomes # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._change:
    job: sum_up
    playbook: "{{ __rollout_playbook }}"
  run_once: true
  register: __rollout_summary

- name: Print the summary # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __rollout_summary.lines }}"
  run_once: true

- name: Publish the summary # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.set_stats:
    data:
      hotpath_summary: "{{ __rollout_summary.stats }}"
    aggregate: false
  run_once: true

- name: Fail where the roll-out did
  ansible.builtin.fail:
    msg: "{{ __rollout_summary.failures[inventory_hostname] }}"
  when: inventory_hostname in __rollout_summary.failures

- name: Fail for a host that Ansible has dropped # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.fail:
    msg: The roll-out stopped at a host that was lost.
  run_once: true
  when: __rollout_summary.failures | length > 0
