---
- name: Switch to {{ __switch_states.syscall_audit }}
  hotpath.linux.syscall_audit:
    state: "{{ __switch_states.syscall_audit }}"
    services: "{{ __switch_options.services | default(syscall_audit_services) }}"
    accept: >-
      {{ __switch_options.accept | default(syscall_audit_accept)
         | hotpath.linux._accepted(hotpath_decision | default(none), 'syscall_audit') }}
  register: syscall_audit_result
