---
hotpath_decision:
  end_mark: e9501483
  version: 2
  finished: true
  measured_on:
    - cpu_model: AMD EPYC
      kernel: 7.3.0-fc-v793
  rejected:
    - seccomp
  accepted: {}
  adds: {}
  own_steps: {}
  gains:
    - canaries:
        - api
      objective: throughput
      gain_percent:
        estimate: 219.6
        low: 65.1
        high: 548.2
netfilter_state: nftables
netfilter_untracked_ports: []
netfilter_block_modules: false
hotpath_end_mark: e9501483
# These are the states that every canary kept. Roll them out with:
#   ansible-playbook hotpath.linux.apply -e hotpath_hosts=PATTERN -e @decision.yml
# Each host must accept the risks under "accepted" itself, in hotpath_accept or <role>_accept.
