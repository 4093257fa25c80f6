---
- name: Send the load
  hotpath.linux._benchmark:
    job: call
    index: "{{ __benchmark_call.number }}"
  delegate_to: "{{ __benchmark_call.host }}"
  loop: "{{ __benchmark_plan.calls }}"
  loop_control:
    loop_var: __benchmark_call
    label: "{{ __benchmark_call.kind }}"

- name: Work out the figures
  hotpath.linux._benchmark:
    job: result
  register: __benchmark_figures

- name: Publish them
  ansible.builtin.set_fact:
    benchmark_result: "{{ __benchmark_figures.result }}"
