---
netfilter_untracked_ports: []
netfilter_block_modules: false
netfilter_confirm_timeout: 0
netfilter_accept: "{{ hotpath_accept | default([]) }}"
