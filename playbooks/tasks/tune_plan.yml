---
# Whatever a later step would refuse is refused here, before any change.
- name: Read the settings
  ansible.builtin.set_fact:
    __tune_asked: "{{ hotpath_steps | default([]) | hotpath.linux._steps_of(lookup('hotpath.linux._states')) }}"
    __tune_settings: "{{ __tune_typed | hotpath.linux._tune_settings }}"
    __tune_previews: []

- name: Look for an interrupted tuning # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tuning:
    event: open
    folder: "{{ hotpath_results_dir | default('hotpath-results') }}"
    resume: "{{ hotpath_resume | default(true) }}"
  run_once: true
  register: __tune_opened

- name: Undo what it left switched
  ansible.builtin.include_tasks: tune_leftover.yml
  loop: ["{{ inventory_hostname }}"]
  loop_control:
    loop_var: __tune_canary
  when: inventory_hostname in __tune_opened.leftovers

- name: Check that the service can be measured
  ansible.builtin.include_role:
    name: hotpath.linux.benchmark
    tasks_from: check

- name: Check the health check
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_states: {}
  when: hotpath_health_url is defined

- name: Preview each step
  ansible.builtin.include_tasks: tune_plan_step.yml
  loop: "{{ __tune_asked }}"
  loop_control:
    loop_var: __tune_previewed
    label: "{{ __tune_previewed.name }}"

- name: Describe the machine
  hotpath.linux.overhead_facts:
    gather_subset: [host]

- name: Check that the kernel can be profiled
  hotpath.linux.kernel_profile:
  check_mode: true
  register: __tune_profiler
  failed_when: false
  when: hotpath_profile | default(true) | hotpath.linux._truth('hotpath_profile')

- name: Hand in the canary's plan
  ansible.builtin.set_fact:
    __tune_plan:
      asked: "{{ __tune_asked }}"
      settings: "{{ __tune_settings }}"
      previews: "{{ __tune_previews }}"
      allowed: "{{ __switch_permissions }}"
      machine: "{{ ansible_facts.hotpath_host }}"
      load: "{{ __benchmark_load }}"
      profile_problem: "{{ 'hotpath_profile is false.' if __tune_profiler is skipped else __tune_profiler.msg | default('') }}"

- name: Schedule the tuning # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tuning:
    event: begin
  run_once: true
  register: __tune_begun

- name: Print the plan # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __tune_begun.lines + __benchmark_missing | unique | map('regex_replace', '^', 'To be installed for the load: ') | list }}"
  run_once: true

- name: Install what the load needs
  ansible.builtin.include_role:
    name: hotpath.linux.benchmark
    tasks_from: install
  when: __benchmark_missing | length > 0
