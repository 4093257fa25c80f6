---
- name: Print the table # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ ansible_play_hosts_all | hotpath.linux._fleet_table(hostvars) }}"
  run_once: true

- name: Save the JSON # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.copy:
    content: "{{ ansible_play_hosts_all | hotpath.linux._fleet_json(hostvars) }}"
    dest: "{{ hotpath_inspect_file | expanduser | realpath }}"
    mode: "0600"
  vars:
    ansible_become: false
  delegate_to: localhost
  run_once: true
  when: hotpath_inspect_file | default('', true) | length > 0
