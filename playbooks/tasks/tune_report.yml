---
- name: Write the results so far
  ansible.builtin.include_role:
    name: hotpath.linux.tuning_report
  vars:
    tuning_report_results: "{{ ansible_play_hosts_all | hotpath.linux._results(hostvars) }}"
    tuning_report_summary: >-
      {{ __tune_record.steps | length == __tune_steps | length
         or 'invalid' in __tune_record.steps | map(attribute='verdict') }}
