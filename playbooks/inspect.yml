---
- name: Show what each host pays the kernel for
  hosts: "{{ lookup('hotpath.linux._hosts', 'pattern', 'all') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Look at the host
      hotpath.linux._survey:
        job: inspect
      become: true
      register: __inspect_answer

    - name: Report
      ansible.builtin.import_tasks: tasks/inspect_report.yml

    - name: Fail for drift # noqa: run-once[task] (the strategy is linear)
      ansible.builtin.fail:
        msg: "{{ ansible_play_hosts_all | hotpath.linux._unproven(hostvars) }}"
      run_once: true
      when:
        - hotpath_fail_on_drift | default(false) | hotpath.linux._truth('hotpath_fail_on_drift')
        - ansible_play_hosts_all | hotpath.linux._unproven(hostvars) | length > 0
