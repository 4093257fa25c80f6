---
- name: Switch to the sample's side
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_states: "{{ __tune_step.states if __tune_slot.side == 'after' else __tune_step.baseline }}"
    __switch_repeat: "{{ __tune_step.repeat }}"

- name: Measure
  ansible.builtin.include_role:
    name: hotpath.linux.benchmark

- name: Record the sample
  ansible.builtin.set_fact:
    __tune_samples: >-
      {{ __tune_samples + [dict(__tune_slot, requests_per_second=benchmark_result.requests_per_second,
                                latency_ms=benchmark_result.latency_ms)] }}

- name: Show progress
  ansible.builtin.debug:
    msg: >-
      {{ __tune_step.name }}, sample {{ __tune_samples | length }} of {{ __tune_step.order | length }}
      ({{ __tune_slot.side }}): {{ benchmark_result.requests_per_second | round | int }} requests a second
