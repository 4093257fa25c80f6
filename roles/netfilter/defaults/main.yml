---
netfilter_untracked_ports: []
netfilter_block_modules: false
netfilter_confirm_timeout: 120
netfilter_external_health_url: ""
netfilter_accept: "{{ hotpath_accept | default([]) }}"
