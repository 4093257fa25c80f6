---
- name: Refuse several clients
  ansible.builtin.fail:
    msg: More than one host in benchmark_clients is not supported yet. Name one.
  when: __benchmark_clients | length > 1

- name: Send the load
  hotpath.linux.http_benchmark:
    url: "{{ benchmark_url }}"
    duration: "{{ benchmark_duration }}"
    warmup: "{{ benchmark_warmup }}"
    runs: "{{ benchmark_runs }}"
    connections: "{{ benchmark_connections }}"
    threads: "{{ benchmark_threads }}"
    timeout: "{{ benchmark_timeout }}"
    startup_timeout: "{{ benchmark_startup_timeout }}"
  delegate_to: "{{ __benchmark_clients | first | default(inventory_hostname) }}"
  # Servers that share a client would otherwise measure each other.
  throttle: "{{ __benchmark_clients | length }}"
  register: __benchmark_answer

- name: Publish the figures
  ansible.builtin.set_fact:
    # One expression: ansible-core 2.18 turns a number that stands alone in a template into text.
    benchmark_result: >-
      {{ {'requests_per_second': __benchmark_answer.requests_per_second | default(none),
          'latency_ms': __benchmark_answer.latency_ms | default(none),
          'runs': __benchmark_answer.runs | default([]),
          'load': __benchmark_answer.load | combine({'client': __benchmark_clients | first | default(none)})} }}
