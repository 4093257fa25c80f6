---
# The states that every canary kept. Roll them out with:
#   ansible-playbook hotpath.linux.apply -e hotpath_hosts=PATTERN -e @decision.yml
hotpath_decision:
  version: 1
  finished: true
  measured_on:
    - cpu_model: Intel(R) Xeon(R) Processor @ 2.60GHz
      kernel: 7.3.0-fc-v793
  rejected:
    - seccomp
  accepted: {}
netfilter_state: nftables
