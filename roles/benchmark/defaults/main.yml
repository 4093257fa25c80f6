---
benchmark_duration: 10
benchmark_warmup: 2
benchmark_runs: 1
benchmark_connections: 64
benchmark_threads: 2
benchmark_timeout: 5
benchmark_startup_timeout: 60
benchmark_clients: []
