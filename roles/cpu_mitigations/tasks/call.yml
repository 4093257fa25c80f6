---
- name: Switch to {{ __switch_states.cpu_mitigations }}
  hotpath.linux.cpu_mitigations:
    state: "{{ __switch_states.cpu_mitigations }}"
    preset: "{{ __switch_options.preset | default(cpu_mitigations_preset) }}"
    vulnerabilities: "{{ __switch_options.vulnerabilities | default(cpu_mitigations_vulnerabilities) }}"
    keep: "{{ __switch_options.keep | default(cpu_mitigations_keep) }}"
    accept: >-
      {{ __switch_options.accept | default(cpu_mitigations_accept)
         | hotpath.linux._accepted(hotpath_decision | default(none), 'cpu_mitigations') }}
  register: cpu_mitigations_result
