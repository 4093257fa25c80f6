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
