---
- name: Call each sender
  ansible.builtin.import_tasks: send.yml

- name: Require that each can send
  ansible.builtin.fail:
    msg: "{{ __benchmark_sent.results | hotpath.linux._load_problem }}"
  when: __benchmark_sent.results | hotpath.linux._load_problem | length > 0
