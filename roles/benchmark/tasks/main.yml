---
- name: Plan the load
  hotpath.linux._benchmark:
    job: begin
  register: __benchmark_plan

- name: Measure
  ansible.builtin.include_tasks: measure.yml
  # Hosts with different items take turns.
  loop: ["{{ __benchmark_plan.turn }}"]
  loop_control:
    loop_var: __benchmark_turn

- name: Require a valid run
  ansible.builtin.fail:
    msg: "{{ benchmark_result.problem }}"
  when: benchmark_result.problem is defined

- name: Print the warnings
  ansible.builtin.debug:
    msg: "{{ benchmark_result.warnings }}"
  when: benchmark_result.warnings | length > 0
