---
- name: Plan every switch
  hotpath.linux._survey:
    purpose: "{{ __switch_purpose | default('plan') }}"
    wanted: "{{ __switch_states }}"
  register: __switch_survey
