---
- name: Judge what is measured, and plan the next round # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tune:
    job: round
  run_once: true
  register: __tune_round

- name: Print the verdicts # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __tune_round.lines }}"
  run_once: true
  when: __tune_round.lines | length > 0

- name: Run the round
  block:
    - name: Give each canary its turns
      ansible.builtin.include_tasks: tune_turn.yml
      loop: "{{ __tune_round.turns[inventory_hostname] }}"
      loop_control:
        loop_var: __tune_turn

  rescue:
    - name: Record the failure, so that the next round rolls back
      hotpath.linux._tune:
        job: stop
