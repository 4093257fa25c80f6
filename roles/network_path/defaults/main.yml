---
network_path_features: [locality, coalescing, busy_poll, no_packet_sockets]
network_path_interfaces: []
network_path_sysctls: {}
network_path_busy_poll_usecs: 50
network_path_coalescing_usecs: 0
network_path_confirm_timeout: 120
network_path_health_url: "{{ hotpath_health_url | default('', true) }}"
network_path_health_retries: "{{ hotpath_health_retries | default(15) }}"
network_path_health_validate_certs: "{{ hotpath_health_validate_certs | default(true) }}"
network_path_external_health_url: ""
network_path_accept: "{{ hotpath_accept | default([]) }}"
