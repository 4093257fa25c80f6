---
seccomp_services: "{{ hotpath_services | default([]) }}"
seccomp_containers: []
seccomp_engines: []
seccomp_accept: "{{ hotpath_accept | default([]) }}"
