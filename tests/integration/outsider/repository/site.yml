---
- name: Set the API servers up
  hosts: api_servers
  gather_facts: false
  roles:
    - role: hotpath.linux.seccomp
      become: true
      tags: [filters]
      seccomp_state: disabled
      hotpath_allow_restart: true

    # The worker must not be restarted.
    - role: hotpath.linux.seccomp
      become: true
      tags: [filters]
      vars:
        seccomp_state: disabled
        seccomp_services: [worker]

  tasks:
    - name: Move the firewall
      ansible.builtin.import_role:
        name: hotpath.linux.netfilter
      become: true
      tags: [firewall]
      vars:
        netfilter_state: nftables

    - name: Only look
      ansible.builtin.include_role:
        name: hotpath.linux.{{ item }}
        apply:
          become: true
          tags: [look]
      loop: [cpu_mitigations, syscall_audit, seccomp, netfilter]
      tags: [look]

    - name: Measure from the load host
      ansible.builtin.include_role:
        name: hotpath.linux.benchmark
        apply:
          tags: [measure]
      tags: [measure]
      vars:
        benchmark_clients: load1
        benchmark_connections: 8

    - name: Keep that result
      ansible.builtin.set_fact:
        from_outside: "{{ benchmark_result }}"
      tags: [measure]

    - name: Measure from the server itself
      ansible.builtin.include_role:
        name: hotpath.linux.benchmark
        apply:
          tags: [measure]
      tags: [measure]

    - name: Save what the roles left behind
      ansible.builtin.copy:
        content: "{{ left_behind | to_json }}"
        dest: "{{ playbook_dir }}/left-behind.json"
        mode: "0644"
      delegate_to: localhost
      tags: [always]
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        left_behind:
          variables: "{{ query('ansible.builtin.varnames', '.') }}"
          facts: "{{ ansible_facts }}"
          seccomp: "{{ seccomp_result | default(none) }}"
          measured: ["{{ from_outside | default(none) }}", "{{ benchmark_result | default(none) }}"]
