---
- name: Write the files on the controller
  hotpath.linux._tune:
    job: report_given
  register: __tuning_report_written

- name: Print the verdicts
  ansible.builtin.debug:
    msg: "{{ __tuning_report_written.lines }}"
  when: __tuning_report_written.lines | length > 0
