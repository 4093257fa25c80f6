---
- name: Note the failure
  ansible.builtin.set_fact:
    __switch_touched: "{{ __switch_survey | hotpath.linux._touched(__switch_results, __switch_first_results, __switch_due) }}"
    __switch_reverted: "{{ __switch_results | hotpath.linux._reverted }}"
    __switch_was_healthy: "{{ __switch_probe.healthy | default(false) }}"
    __switch_interrupted: "{{ __switch_due | combine({'reboot': false}) }}"
    __switch_causes: ["{{ ansible_failed_result | hotpath.linux._cause }}"]
    __switch_rounds: []
    __switch_stage: reaching

- name: Undo what this run changed
  block:
    - name: Wait for the host
      ansible.builtin.wait_for_connection:
        timeout: "{{ hotpath_reconnect_timeout | default(60) }}"

    - name: Learn whether the protections that returned have made the service fail
      ansible.builtin.include_tasks: probe.yml
      when: __switch_was_healthy

    - name: Choose the way back
      ansible.builtin.set_fact:
        __switch_rounds: >-
          {{ __switch_survey | hotpath.linux._rounds(
               __switch_touched | reject('in', __switch_reverted) | list, __switch_was_healthy and not __switch_probe.healthy | default(true)) }}
        __switch_stage: undoing

    - name: Take it
      ansible.builtin.include_tasks: converge.yml
      vars:
        __switch_states: "{{ __switch_round | hotpath.linux._states_in }}"
        # What a failed restart left down, or a failed recreation left missing, shows as pending nowhere.
        __switch_repeat: "{{ __switch_interrupted if __switch_round == __switch_rounds[0] else {} }}"
      loop: "{{ __switch_rounds }}"
      loop_control:
        loop_var: __switch_round
        label: "{{ __switch_round | hotpath.linux._states_in }}"

    - name: Note that it is taken
      ansible.builtin.set_fact:
        __switch_stage: checking

    - name: Check the service's health again
      ansible.builtin.include_tasks: health.yml
      when: __switch_checks_health and __switch_touched | length > 0

    - name: Note that all is as before
      ansible.builtin.set_fact:
        __switch_stage: ended

  rescue:
    - name: Note the second failure
      ansible.builtin.set_fact:
        __switch_causes: "{{ __switch_causes + [ansible_failed_result | hotpath.linux._cause] }}"

- name: Sum it up
  ansible.builtin.set_fact:
    __switch_ending: >-
      {{ __switch_stage | hotpath.linux._ending(__switch_causes, __switch_touched, __switch_rounds, __switch_reverted, __switch_survey) }}

- name: Report the failure
  ansible.builtin.fail:
    msg: "{{ __switch_ending.reason }}"
