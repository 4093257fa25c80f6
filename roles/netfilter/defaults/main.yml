---
netfilter_untracked_ports: []
netfilter_block_modules: false
netfilter_confirm_timeout: 120
netfilter_health_url: "{{ hotpath_health_url | default('', true) }}"
netfilter_health_retries: "{{ hotpath_health_retries | default(15) }}"
netfilter_health_validate_certs: "{{ hotpath_health_validate_certs | default(true) }}"
netfilter_external_health_url: ""
netfilter_accept: "{{ hotpath_accept | default([]) }}"
