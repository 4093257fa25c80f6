---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the scenario's hosts
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, up, "{{ lookup('ansible.builtin.env', 'LAB_KIND') }}"]
        chdir: "{{ playbook_dir }}/../.."
      changed_when: true
