---
# One batch of apply or restore. No host ends it as failed, or Ansible would skip the closing summary.
- name: Begin
  ansible.builtin.set_fact:
    __switch_report: {outcome: lost, reason: The connection broke in your drain or undrain tasks., drained: true}
    __switch_alive: "{{ ansible_play_hosts | length }}"
    __switch_ending: {}
    __switch_drained: false
    __switch_survey: {}
    __switch_mending: {}

- name: Decide whether the host takes part
  block:
    - name: Read its variables
      ansible.builtin.set_fact:
        __switch_drains: "{{ (__switch_drain_tasks ~ __switch_undrain_tasks) | length > 0 }}"
        __switch_checked: "{{ [__switch_states, __switch_allowed] }}"

    - name: Plan
      ansible.builtin.import_tasks: survey.yml
      vars:
        __switch_purpose: roll_out
      ignore_unreachable: true

    - name: Weigh the plan
      ansible.builtin.set_fact:
        __switch_admission: >-
          {{ __switch_survey | hotpath.linux._admission(
               hotpath_decision | default(none) if __switch_checks_hardware | default(false) else none, hotpath_accept | default([])) }}
        __switch_drained: "{{ __switch_survey.drained | default(false) }}"

  rescue:
    - name: Note why it cannot
      ansible.builtin.set_fact:
        __switch_admission: {outcome: untouched, reason: "{{ ansible_failed_result | hotpath.linux._cause }}"}

- name: Bring a lost firewall back
  ansible.builtin.include_tasks: mend.yml
  when: __switch_survey | hotpath.linux._to_mend(__switch_admission) | length > 0

- name: Look for a refusal in the batch # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.set_fact:
    __switch_held: "{{ not ansible_check_mode and ansible_play_batch | hotpath.linux._any_failure(hostvars, '__switch_admission') }}"
  run_once: true

- name: Roll out to the host
  when: __switch_admission | length == 0 and not __switch_held
  block:
    - name: Drain it
      ansible.builtin.include_tasks: drain.yml
      when: __switch_drains and (__switch_survey | hotpath.linux._work(__switch_allowed)).disturbs

    - name: Change it
      ansible.builtin.include_tasks: change.yml

  rescue:
    - name: Note a failure that came before any change
      ansible.builtin.set_fact:
        __switch_ending: {outcome: untouched, reason: "{{ ansible_failed_result | hotpath.linux._cause }}", sound: false}
      when: __switch_ending | length == 0

- name: Put it back in service
  ansible.builtin.include_tasks: undrain.yml
  when:
    - __switch_admission | length == 0 and not __switch_held and not ansible_check_mode
    - __switch_drained and __switch_drains and __switch_ending.sound | default(true)

- name: Note the outcome
  ansible.builtin.set_fact:
    __switch_report: >-
      {{ (__switch_admission or __switch_ending or (__switch_held and {'outcome': 'untouched'})
          or (__switch_results | hotpath.linux._success(__switch_states)))
         | hotpath.linux._with_drift(__switch_survey, __switch_mending, {} if __switch_admission or __switch_ending or __switch_held else __switch_results)
         | combine({'drained': __switch_drained}) }}

- name: Stop the roll-out after a failure
  ansible.builtin.meta: end_play
  when: >-
    ansible_play_hosts | length < __switch_alive | int
    or not ansible_check_mode and ansible_play_batch | hotpath.linux._any_failure(hostvars, '__switch_report')
