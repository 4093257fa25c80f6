---
- name: Write on the controller
  delegate_to: localhost
  become: false
  vars:
    # The inventory's value would beat the keyword.
    ansible_become: false
  block:
    - name: Create the folder # noqa: risky-file-permissions (the user's own folder keeps its mode)
      ansible.builtin.file:
        path: "{{ __tuning_report_dir }}"
        state: directory

    - name: Write the files
      ansible.builtin.template:
        src: "{{ __tuning_report_file }}.j2"
        dest: "{{ __tuning_report_dir }}/{{ __tuning_report_file }}"
        # The others tell where hosts are weak, and may quote your tasks.
        mode: "{{ '0644' if __tuning_report_file == 'decision.yml' else '0600' }}"
      loop: "{{ __tuning_report_files }}"
      loop_control:
        loop_var: __tuning_report_file

- name: Print the verdicts
  ansible.builtin.debug:
    msg: "{{ tuning_report_results | hotpath.linux._verdict_table + ['Report: ' ~ __tuning_report_dir ~ '/report.html'] }}"
  when: tuning_report_summary | hotpath.linux._truth('tuning_report_summary')
