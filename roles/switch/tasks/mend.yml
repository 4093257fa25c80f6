---
# No drain and no way back: the host gets only the protection that its journal says it has.
- name: Choose what to mend
  ansible.builtin.set_fact:
    __switch_mending:
      requests: "{{ __switch_survey | hotpath.linux._to_mend(__switch_admission) }}"

- name: Mend it
  ignore_unreachable: true
  block:
    - name: Call each switch
      ansible.builtin.include_tasks: call.yml
      vars:
        __switch_round: "{{ __switch_mending.requests }}"
        __switch_states: "{{ __switch_round | hotpath.linux._states_in }}"

  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __switch_mending: "{{ __switch_mending | combine({'failure': ansible_failed_result | hotpath.linux._cause}) }}"
