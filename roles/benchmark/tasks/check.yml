---
# For tune's plan. It leaves __benchmark_load.
- name: Check the options, the tools and one request
  ansible.builtin.import_tasks: prepare.yml
  vars:
    __benchmark_phase: check
  check_mode: true

- name: Require a run
  ansible.builtin.fail:
    msg: benchmark_runs must be at least 1.
  when: benchmark_runs | int < 1

- name: Note the load
  ansible.builtin.set_fact:
    __benchmark_load: "{{ __benchmark_sent.results | hotpath.linux._load_of(inventory_hostname) }}"
    __benchmark_missing: "{{ __benchmark_sent.results | map(attribute='installed') | select | list }}"
