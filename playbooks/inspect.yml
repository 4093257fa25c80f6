---
- name: Show what each host pays the kernel for
  hosts: "{{ hotpath_hosts | default('all') }}"
  strategy: linear
  gather_facts: false
  # A host that does not answer is a row of the table.
  ignore_unreachable: true
  tasks:
    - name: Look at the host
      block:
        - name: Look as root
          hotpath.linux._survey:
            purpose: inspect
          become: true
          register: __inspect_answer

      rescue:
        - name: Look without root
          hotpath.linux._survey:
            purpose: inspect
          vars:
            ansible_become: false
          register: __inspect_answer
          failed_when: false

    - name: Report
      ansible.builtin.import_tasks: tasks/inspect_report.yml

    - name: Fail for drift # noqa: run-once[task] (the strategy is linear)
      ansible.builtin.fail:
        msg: "{{ ansible_play_hosts_all | hotpath.linux._unproven(hostvars) }}"
      run_once: true
      when:
        - hotpath_fail_on_drift | default(false) | hotpath.linux._truth('hotpath_fail_on_drift')
        - ansible_play_hosts_all | hotpath.linux._unproven(hostvars) | length > 0
