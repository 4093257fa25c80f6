---
benchmark_method: GET
benchmark_headers: {}
benchmark_body: ""
benchmark_requests: []
benchmark_expect: ""
benchmark_rate: 0
benchmark_keepalive: true
benchmark_http_version: "1.1"
benchmark_max_error_percent: 0
benchmark_command: ""
benchmark_accept: "{{ hotpath_accept | default([]) }}"
benchmark_tool: auto
benchmark_duration: 10
benchmark_warmup: 2
benchmark_runs: 1
benchmark_connections: 64
benchmark_threads: 2
benchmark_timeout: 5
benchmark_startup_timeout: 60
benchmark_clients: []
benchmark_profile: false
benchmark_start_delay: 4
