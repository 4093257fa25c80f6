---
# The states that every canary kept. Roll them out with:
#   ansible-playbook hotpath.linux.apply -e hotpath_hosts=PATTERN -e @decision.yml
hotpath_decision:
  version: 2
  finished: true
  measured_on:
    - cpu_model: AMD EPYC
      kernel: 7.3.0-fc-v793
  rejected: []
  accepted: {}
  adds: {}
  own_steps: {}
seccomp_state: disabled
seccomp_services:
  - api
seccomp_containers: []
seccomp_engines: []
netfilter_state: nftables
netfilter_untracked_ports: []
netfilter_block_modules: false
