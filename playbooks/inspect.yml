---
- name: Show what each host pays the kernel for
  hosts: "{{ lookup('hotpath.linux._hosts', 'pattern', 'all') }}"
  strategy: linear
  gather_facts: false
  tasks:
    # In the background, so that all hosts are watched at the same time.
    - name: Start to watch the traffic
      hotpath.linux._survey:
        job: watch
      become: true
      when: hotpath_watch_seconds is defined

    - name: Look at the host
      hotpath.linux._survey:
        job: inspect
      become: true
      register: __inspect_answer

    - name: Report
      ansible.builtin.import_tasks: tasks/inspect_report.yml

    - name: Fail for a file # noqa: run-once[task] (the strategy is linear)
      ansible.builtin.fail:
        msg: "{{ __inspect_summary.failure }}"
      run_once: true
      when: __inspect_summary.failure | length > 0

    # It saves a line and a process for each host.
    - name: End unless a host fails
      ansible.builtin.meta: end_play
      when: __inspect_summary.failures | length == 0

    - name: Fail the hosts that have drifted
      ansible.builtin.fail:
        msg: "{{ __inspect_summary.failures[inventory_hostname] }}"
      when: inventory_hostname in __inspect_summary.failures
      # A playbook that imports this one must not go on.
      any_errors_fatal: true
