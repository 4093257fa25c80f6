---
- name: Write the decision and the report
  ansible.builtin.include_role:
    name: hotpath.linux.tuning_report
  vars:
    tuning_report_dir: "{{ __tune_opened.folder }}"
    tuning_report_results: "{{ lookup('ansible.builtin.file', __tune_opened.folder ~ '/results.json') | from_json }}"
    __tuning_report_chosen: "{{ __tune_begun.files }}"
    tuning_report_summary: "{{ __tune_summary }}"
  when: inventory_hostname == ansible_play_hosts[0]
