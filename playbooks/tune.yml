---
- name: Measure each step, and keep those that pay
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  # One canary at a time: they may share a load client, and must not all reboot at once.
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    __tune_typed:
      pairs: "{{ hotpath_pairs | default(8) }}"
      min_gain_percent: "{{ hotpath_min_gain_percent | default(2) }}"
      keep: "{{ hotpath_keep | default('paying') }}"
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/tune_plan.yml

    - name: Stop at the plan in check mode
      ansible.builtin.meta: end_host
      when: ansible_check_mode

    - name: Take each step
      ansible.builtin.include_tasks: tasks/tune_step.yml
      loop: "{{ __tune_steps }}"
      loop_control:
        loop_var: __tune_step
        label: "{{ __tune_step.name }}"
