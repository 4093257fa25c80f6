---
hotpath_hosts: api
hotpath_steps: [[container_network, netfilter]]
container_network_containers: [api]
seccomp_containers: [api]
netfilter_state: disabled
hotpath_accept: [open_firewall, lost_nat, docker_networking, exposed_ports]
hotpath_allow_restart: true
hotpath_health_url: http://127.0.0.1:8080/
# The lab's hosts share this machine. Other work on it disturbs the throughput far more than the CPU time.
hotpath_objective: cpu
hotpath_pairs: 4
hotpath_recreate_tasks: examples/recreate_container.yml
containers_to_run:
  api:
    options: [--restart=unless-stopped, --cap-drop=ALL, --user=33]
    network: ["--publish=8080:8080"]
    image: lab-api
    command: [/usr/sbin/nginx, -c, /etc/nginx/api.conf]
benchmark_url: http://192.0.2.1:8080/
benchmark_clients: [client]
benchmark_duration: 1
benchmark_warmup: 0
benchmark_threads: 1
