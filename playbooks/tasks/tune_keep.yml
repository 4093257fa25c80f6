---
- name: Ask what to keep
  hotpath.linux._tuning:
    event: keep
  register: __tune_turn

- name: Keep the step
  when: __tune_turn.states is not none
  block:
    - name: Switch
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      vars:
        __switch_states: "{{ __tune_turn.states }}"

    - name: End the canary's turn
      hotpath.linux._tuning:
        event: kept

  rescue:
    - name: Undo the step
      ansible.builtin.include_tasks: tune_undo.yml
