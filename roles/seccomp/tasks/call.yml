---
- name: Switch to {{ __switch_states.seccomp }}
  hotpath.linux.seccomp:
    state: "{{ __switch_states.seccomp }}"
    services: "{{ __switch_options.services | default(seccomp_services) }}"
    containers: "{{ __switch_options.containers | default(seccomp_containers) }}"
    engines: "{{ __switch_options.engines | default(seccomp_engines) }}"
    accept: >-
      {{ __switch_options.accept | default(seccomp_accept)
         | hotpath.linux._accepted(hotpath_decision | default(none), 'seccomp') }}
  register: seccomp_result
