---
- name: Measure each step, and keep those that pay
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  # Under it, hosts that include a file with different loop items take turns. That is how canaries are changed one at
  # a time: they may share a load client, and must not all reboot at once.
  strategy: linear
  gather_facts: false
  become: true
  vars:
    __tune_typed:
      pairs: "{{ hotpath_pairs | default('') }}"
      min_gain_percent: "{{ hotpath_min_gain_percent | default('') }}"
      keep: "{{ hotpath_keep | default('') }}"
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/tune_plan.yml

    - name: Stop at the plan in check mode
      ansible.builtin.meta: end_play
      when: ansible_check_mode

    - name: Replace the earlier decision and report
      ansible.builtin.import_tasks: tasks/tune_report.yml
      vars:
        __tune_summary: false

    - name: Take each step, then the total
      ansible.builtin.include_tasks: tasks/tune_step.yml
      loop: "{{ __tune_asked | map(attribute='name') | list + ['total'] }}"
      loop_control:
        loop_var: __tune_step

    - name: Close the results # noqa: run-once[task] (the strategy is linear)
      hotpath.linux._tuning:
        event: end
      run_once: true
      register: __tune_ended

    - name: Report
      ansible.builtin.import_tasks: tasks/tune_report.yml
      vars:
        __tune_summary: true

    - name: Say why the tuning stopped # noqa: run-once[task] (the strategy is linear)
      ansible.builtin.fail:
        msg: "{{ __tune_ended.problem }}"
      run_once: true
      when: __tune_ended.problem is not none
