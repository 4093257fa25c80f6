---
- name: Call the load tool, or read the counters
  hotpath.linux._benchmark:
    job: call
    index: "{{ __tune_call.number }}"
  delegate_to: "{{ __tune_call.host }}"
  loop: "{{ __tune_calls }}"
  loop_control:
    loop_var: __tune_call
    label: "{{ __tune_call.kind }}"
  # Canaries may share a client.
  throttle: 1
