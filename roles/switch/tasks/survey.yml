---
- name: Plan every switch
  hotpath.linux._survey:
    purpose: plan
    wanted: "{{ __switch_states }}"
  register: __switch_survey
