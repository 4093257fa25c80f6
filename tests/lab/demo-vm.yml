---
hotpath_hosts: vm
hotpath_services: [api]
hotpath_steps: [cpu_mitigations, [syscall_audit, seccomp], netfilter]
hotpath_allow_reboot: true
hotpath_allow_restart: true
# The machine has no client.
hotpath_accept: [load_on_server]
hotpath_pairs: 2
benchmark_url: http://127.0.0.1:8080/
benchmark_duration: 5
benchmark_warmup: 1
benchmark_connections: 16
benchmark_threads: 1
