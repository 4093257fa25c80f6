---
- name: Switch to {{ __switch_states.seccomp }}
  hotpath.linux.seccomp:
    state: "{{ __switch_states.seccomp }}"
    services: "{{ seccomp_services }}"
    containers: "{{ seccomp_containers }}"
    engines: "{{ seccomp_engines }}"
    accept: "{{ seccomp_accept }}"
  register: seccomp_result
