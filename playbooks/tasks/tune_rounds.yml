---
- name: Run the next rounds
  ansible.builtin.include_tasks: tune_round.yml
  loop: "{{ range(__tune_round.next) | list }}"
  loop_control:
    loop_var: __tune_round_number

- name: Go on
  ansible.builtin.include_tasks: tune_rounds.yml
  when: __tune_round.next > 0
