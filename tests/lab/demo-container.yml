---
hotpath_hosts: api
hotpath_steps: [[container_network, netfilter]]
container_network_projects: [shop]
netfilter_state: disabled
hotpath_accept: [open_firewall, lost_nat, docker_networking]
hotpath_allow_restart: true
hotpath_recreate_tasks: examples/recreate_compose.yml
hotpath_health_url: http://127.0.0.1:8080/
# The lab's hosts share this machine. Other work on it disturbs the throughput far more than the CPU time.
hotpath_objective: cpu
hotpath_pairs: 4
benchmark_url: http://192.0.2.1:8080/
benchmark_clients: [client]
benchmark_duration: 4
benchmark_warmup: 0
benchmark_threads: 1
