---
# One batch. No host ends it as failed, or Ansible would skip the closing summary.
- name: Plan, and restore a firewall that lost its rules
  hotpath.linux._change:
    job: admit
    playbook: "{{ __rollout_playbook }}"

- name: Change the host
  hotpath.linux._change:
    job: roll_out
  register: __switch_job

- name: Run your tasks
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: your_tasks
  when: __switch_job.paused_for is defined

- name: Close the batch # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._change:
    job: close_batch
    playbook: "{{ __rollout_playbook }}"
  run_once: true
  register: __rollout_batch

- name: Stop the roll-out after too many failures
  ansible.builtin.meta: end_play
  when: __rollout_batch.stops
