---
- name: Switch to {{ __switch_states.cpu_mitigations }}
  hotpath.linux.cpu_mitigations:
    state: "{{ __switch_states.cpu_mitigations }}"
    preset: "{{ cpu_mitigations_preset }}"
    vulnerabilities: "{{ cpu_mitigations_vulnerabilities }}"
    keep: "{{ cpu_mitigations_keep }}"
    accept: "{{ cpu_mitigations_accept }}"
  register: cpu_mitigations_result
