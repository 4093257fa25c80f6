---
- name: Measure each step, and keep those that pay
  hosts: "{{ lookup('hotpath.linux._hosts', 'pattern') }}"
  # Under it, hosts that include a file with different loop items take turns. That is how canaries are changed one at
  # a time: they may share a load client, and must not all reboot at once.
  strategy: linear
  gather_facts: false
  become: true
  # By it, a canary tells this run's calls from those of others.
  environment:
    HOTPATH_LEASE: "{{ __tune_opened.run | default('') }}"
  tasks:
    - name: Tune
      block:
        - name: Plan
          ansible.builtin.import_tasks: tasks/tune_plan.yml
          any_errors_fatal: true

        - name: Stop at the plan in check mode
          ansible.builtin.meta: end_play
          when: ansible_check_mode

        - name: Replace the earlier decision and report
          ansible.builtin.import_tasks: tasks/tune_report.yml

        - name: Lease and drain the canaries
          ansible.builtin.import_tasks: tasks/tune_job.yml
          vars:
            __tune_job: take_canary

        - name: Keep the leases, however long that took
          hotpath.linux._tune:
            job: keep_leased

        - name: Measure the steps
          ansible.builtin.import_tasks: tasks/tune_round.yml

        - name: Measure the rest
          ansible.builtin.import_tasks: tasks/tune_rounds.yml

      always:
        - name: Release and undrain the canaries
          ansible.builtin.import_tasks: tasks/tune_job.yml
          vars:
            __tune_job: give_canary_back

    - name: Close
      block:
        - name: Finish the tuning # noqa: run-once[task] (the strategy is linear)
          hotpath.linux._tune:
            job: round
          run_once: true

        - name: Report
          ansible.builtin.import_tasks: tasks/tune_report.yml

        - name: Print the verdicts
          ansible.builtin.debug:
            msg: "{{ __tune_reported.lines }}"
          when: __tune_reported.lines is defined

        - name: Publish the verdicts
          ansible.builtin.set_stats:
            data:
              hotpath_verdicts: "{{ __tune_reported.stats }}"
            aggregate: false
          when: __tune_reported.stats is defined

      always:
        - name: Require that the tuning has finished # noqa: run-once[task] (the strategy is linear)
          hotpath.linux._tune:
            job: end
          run_once: true
