---
- name: Measure each canary in turn
  ansible.builtin.include_tasks: tune_measure.yml
  loop: ["{{ inventory_hostname }}"]
  loop_control:
    loop_var: __tune_canary

- name: Judge the step # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tuning:
    event: judge
  run_once: true
  register: __tune_judged

- name: Print the verdict # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __tune_judged.lines }}"
  run_once: true
  when: __tune_judged.lines | length > 0

- name: Keep the step on each canary in turn
  ansible.builtin.include_tasks: tune_keep.yml
  loop: ["{{ inventory_hostname }}"]
  loop_control:
    loop_var: __tune_canary
