---
- name: Write the decision and the report
  hotpath.linux._tune:
    job: report
    files: "{{ __tune_begun.files }}"
  register: __tune_reported
  when: inventory_hostname == ansible_play_hosts[0]
