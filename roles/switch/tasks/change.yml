---
- name: Start from the plan
  ansible.builtin.set_fact:
    __switch_work: "{{ __switch_survey | hotpath.linux._work(__switch_allowed) }}"
    __switch_first_results: {}
    __switch_due: {reboot: false, restart: [], recreate: {}}
    __switch_probe: {}

- name: Take the plans as the results so far
  ansible.builtin.set_fact:
    "{{ __switch_name }}_result": "{{ __switch_survey.plans[__switch_name].result }}" # noqa: var-naming[no-role-prefix]
  loop: "{{ __switch_states | list }}"
  loop_control:
    loop_var: __switch_name

- name: Change, or go back
  # A rescue does not run for a host that is unreachable. So that is ignored, and then made a failure.
  ignore_unreachable: true
  block:
    - name: Learn whether the service is healthy before a protection returns
      ansible.builtin.include_tasks: probe.yml
      when: __switch_checks_health and __switch_work.restores

    - name: Switch
      ansible.builtin.include_tasks: converge.yml
      when: not __switch_work.idle

    - name: Check the service's health
      ansible.builtin.include_tasks: health.yml
      when: __switch_checks_health and __switch_work.needs_health

  rescue:
    - name: Go back
      ansible.builtin.include_tasks: go_back.yml
