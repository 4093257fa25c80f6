---
- name: Switch to {{ __switch_states.syscall_audit }}
  hotpath.linux.syscall_audit:
    state: "{{ __switch_states.syscall_audit }}"
    services: "{{ syscall_audit_services }}"
    accept: "{{ syscall_audit_accept }}"
  register: syscall_audit_result
