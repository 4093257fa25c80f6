---
hotpath_decision:
  end_mark: 889cba8d
  version: 2
  finished: true
  measured_on:
    - cpu_model: Intel(R) Xeon(R) Processor
      kernel: 6.18.44-fc-v5701
  rejected: []
  accepted: {}
  adds: {}
  own_steps: {}
  gains:
    - canaries:
        - web1
        - web2
        - web3
        - web4
      objective: cpu
      gain_percent:
        estimate: 15.0
        low: 12.9
        high: 17.0
network_path_state: tuned
network_path_features: []
network_path_sysctls:
  net.ipv4.tcp_keepalive_time: 5040
network_path_busy_poll_usecs: 50
network_path_coalescing_usecs: 0
hotpath_end_mark: 889cba8d
# These are the states that every canary kept. Roll them out with:
#   ansible-playbook hotpath.linux.apply -e hotpath_hosts=PATTERN -e @decision.yml
# Each host must accept the risks under "accepted" itself, in hotpath_accept or <role>_accept.
