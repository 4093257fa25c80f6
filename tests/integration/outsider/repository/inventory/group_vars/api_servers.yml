---
api_port: 8080
hotpath_services: api
hotpath_health_url: http://127.0.0.1:{{ api_port }}/
benchmark_url: http://192.0.2.1:{{ api_port }}/
benchmark_duration: 1
benchmark_warmup: 0
benchmark_threads: 1
