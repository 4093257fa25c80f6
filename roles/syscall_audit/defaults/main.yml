---
syscall_audit_services: "{{ hotpath_services | default([]) }}"
syscall_audit_accept: "{{ hotpath_accept | default([]) }}"
