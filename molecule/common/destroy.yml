---
- name: Remove the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove all hosts
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, down]
        chdir: "{{ playbook_dir }}/../.."
      changed_when: true
