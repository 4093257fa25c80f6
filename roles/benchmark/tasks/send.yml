---
# The caller sets __benchmark_phase. The first sender goes last: it alone warms up, and alone is waited for.
- name: Call the load tool
  hotpath.linux.http_benchmark:
    url: "{{ benchmark_url }}"
    method: "{{ benchmark_method }}"
    headers: "{{ benchmark_headers }}"
    body: "{{ benchmark_body }}"
    tool: "{{ benchmark_tool }}"
    install: "{{ hotpath_allow_install | default(false) }}"
    duration: "{{ benchmark_duration }}"
    warmup: "{{ benchmark_warmup if __benchmark_phase in ['check', 'all'] or __benchmark_phase == 'warm' and __benchmark_first else 0 }}"
    runs: "{{ 0 if __benchmark_phase in ['install', 'warm'] else benchmark_runs }}"
    connections: "{{ benchmark_connections }}"
    threads: "{{ benchmark_threads }}"
    timeout: "{{ benchmark_timeout }}"
    startup_timeout: "{{ benchmark_startup_timeout }}"
    start_at: "{{ __benchmark_start_at if __benchmark_phase == 'together' else omit }}"
  delegate_to: "{{ __benchmark_sender }}"
  loop: "{{ __benchmark_senders | reverse | list }}"
  loop_control:
    loop_var: __benchmark_sender
  vars:
    __benchmark_first: "{{ __benchmark_sender == __benchmark_senders[0] }}"
  async: "{{ __benchmark_patience if __benchmark_phase == 'together' and not __benchmark_first else 0 }}"
  poll: 0
  throttle: "{{ 1 if __benchmark_clients else 0 }}"
  register: __benchmark_sent
  changed_when: __benchmark_sent.installed | default(none) is not none
  # The caller raises both. A lost client would otherwise count as a lost server, which no rescue gets to undo.
  failed_when: false
  ignore_unreachable: true
