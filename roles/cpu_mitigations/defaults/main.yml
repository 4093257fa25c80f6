---
cpu_mitigations_preset: api_server
cpu_mitigations_vulnerabilities: []
cpu_mitigations_keep: []
cpu_mitigations_accept: "{{ hotpath_accept | default([]) }}"
