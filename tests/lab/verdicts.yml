---
- name: Print the verdicts of the last tuning again
  hosts: localhost
  gather_facts: false
  roles:
    - role: hotpath.linux.tuning_report
      tuning_report_results: "{{ lookup('ansible.builtin.file', 'hotpath-results/results.json' | realpath) | from_json }}"
