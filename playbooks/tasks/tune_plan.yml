---
# Whatever a later step would refuse is refused here, before any change.
- name: Read the settings
  ansible.builtin.set_fact:
    __tune_asked: "{{ hotpath_steps | default([]) | hotpath.linux._steps_of(lookup('hotpath.linux._states')) }}"
    __tune_settings: "{{ __tune_typed | hotpath.linux._tune_settings }}"
    __tune_steps: []

- name: Check that the service can be measured
  ansible.builtin.include_role:
    name: hotpath.linux.benchmark
    apply:
      check_mode: true

- name: Plan each step
  ansible.builtin.include_tasks: tune_plan_step.yml
  loop: "{{ __tune_asked }}"
  loop_control:
    loop_var: __tune_step
    label: "{{ __tune_step.name }}"

- name: Describe the machine
  hotpath.linux.overhead_facts:
    gather_subset: [host]

- name: Start the record
  ansible.builtin.set_fact:
    __tune_record:
      started: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
      machine: "{{ ansible_facts.hotpath_host }}"
      settings: "{{ __tune_settings }}"
      load: "{{ benchmark_result.load }}"
      planned: "{{ __tune_steps | map(attribute='states') | map('list') | flatten }}"
      steps: []

- name: Print the plan
  ansible.builtin.debug:
    msg: "{{ __tune_steps | map('hotpath.linux._announcement') | list }}"

- name: Check that the results can be written
  ansible.builtin.include_tasks: tune_report.yml
  when: not ansible_check_mode
