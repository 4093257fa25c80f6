---
hotpath_hosts: api
hotpath_services: [api]
hotpath_steps: [seccomp, netfilter]
hotpath_allow_restart: true
hotpath_health_url: http://127.0.0.1:8080/
hotpath_pairs: 6
benchmark_url: http://192.0.2.1:8080/
benchmark_clients: [client]
benchmark_duration: 2
benchmark_warmup: 0
benchmark_threads: 1
