---
- name: Measure
  ansible.builtin.include_tasks: measure.yml
  # Hosts with different items take turns. Servers that share a client would otherwise measure each other.
  loop: ["{{ inventory_hostname if __benchmark_clients else 'all at once' }}"]
  loop_control:
    loop_var: __benchmark_turn

- name: Print the warnings
  ansible.builtin.debug:
    msg: "{{ benchmark_result.warnings }}"
  when: benchmark_result.warnings | length > 0
