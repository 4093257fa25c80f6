---
- name: Warm up apart, so that it stays out of the server's CPU time
  ansible.builtin.include_tasks: prepare.yml
  vars:
    __benchmark_phase: warm
  when: __benchmark_together or (__benchmark_apart and benchmark_warmup | int != 0)

- name: Read the server's counters
  hotpath.linux._counters:
  register: __benchmark_before
  when: __benchmark_apart | bool

- name: Start the profile
  hotpath.linux.kernel_profile:
    duration: "{{ [__benchmark_seconds | int, 300] | min }}"
    start_at: "{{ __benchmark_start_at }}"
  async: "{{ __benchmark_patience }}"
  poll: 0
  register: __benchmark_profiler
  changed_when: false
  when: __benchmark_profiled and not __benchmark_before.previewed

- name: Send the load
  ansible.builtin.import_tasks: send.yml
  vars:
    __benchmark_phase: >-
      {{ 'all' if not __benchmark_apart or __benchmark_before.previewed
         else 'together' if __benchmark_together else 'alone' }}

- name: Read the server's counters again
  hotpath.linux._counters:
  register: __benchmark_after
  when: __benchmark_apart | bool

- name: Collect what ran in the background
  ansible.builtin.include_tasks: collect.yml
  when: __benchmark_together | bool

- name: Publish the figures
  ansible.builtin.set_fact:
    # One expression: ansible-core 2.18 turns a number that stands alone in a template into text.
    benchmark_result: >-
      {{ {'before': __benchmark_before, 'after': __benchmark_after, 'sent': __benchmark_sent.results,
          'profiler': __benchmark_profiler, 'collected': __benchmark_collected if __benchmark_together else {}}
         | hotpath.linux._sample(inventory_hostname) }}

- name: Require a valid run
  ansible.builtin.fail:
    msg: "{{ benchmark_result.problem }}"
  when: benchmark_result.problem is defined
