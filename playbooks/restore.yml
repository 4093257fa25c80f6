---
- name: Put every host back as it was found
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  serial: "{{ hotpath_serial | default(1) }}"
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Undo every switch, the last one first
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      vars:
        __switch_states: "{{ dict(lookup('hotpath.linux._states') | list | reverse | product(['original'])) }}"
