---
__benchmark_clients: "{{ benchmark_clients | hotpath.linux._clients_of(groups.all) }}"
__benchmark_senders: "{{ __benchmark_clients or [inventory_hostname] }}"
# tune sets the private name, which -e benchmark_profile=true cannot override.
__benchmark_profiled: "{{ __benchmark_profile_now | default(benchmark_profile) | hotpath.linux._truth('benchmark_profile') }}"
# Whether anything has to happen at the same time as the first sender's load.
__benchmark_together: "{{ __benchmark_senders | length > 1 or __benchmark_profiled }}"
# Without a client the load's own call reads the server's counters, which saves two round trips.
__benchmark_apart: "{{ __benchmark_clients | length > 0 or __benchmark_profiled }}"
__benchmark_lead: "{{ benchmark_start_delay | float * (__benchmark_senders | length - 1 + __benchmark_profiled | int) }}"
__benchmark_start_at: "{{ __benchmark_before.counters.clock + __benchmark_lead | float }}"
__benchmark_seconds: "{{ benchmark_runs | int * benchmark_duration | int }}"
__benchmark_patience: "{{ __benchmark_lead | float | int + __benchmark_seconds | int + benchmark_startup_timeout | int + 120 }}"
