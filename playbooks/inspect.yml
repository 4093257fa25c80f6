---
- name: Show what each host pays the kernel for
  hosts: "{{ hotpath_hosts | default('all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Gather the facts
      hotpath.linux.overhead_facts:
        services: "{{ seccomp_services | default(hotpath_services | default([])) }}"
        containers: "{{ seccomp_containers | default([]) }}"
        engines: "{{ seccomp_engines | default([]) }}"
      register: __inspect_answer
      # A host that does not answer is a row of the table.
      ignore_unreachable: true
      failed_when: false

    - name: Print the table # noqa: run-once[task] (the play has one batch)
      ansible.builtin.debug:
        msg: "{{ ansible_play_hosts_all | hotpath.linux._fleet_table(hostvars) }}"
      run_once: true
