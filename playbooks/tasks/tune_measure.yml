---
- name: Begin the canary's turn
  hotpath.linux._tuning:
    event: turn
  register: __tune_turn

- name: Measure the step
  when: __tune_turn.slots | length > 0
  block:
    - name: Take each sample
      ansible.builtin.include_tasks: tune_sample.yml
      loop: "{{ __tune_turn.slots }}"
      loop_control:
        loop_var: __tune_slot
        label: "{{ __tune_slot.pair }} {{ __tune_slot.side }}"

    - name: Go back to the states kept so far
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      vars:
        __switch_states: "{{ __tune_turn.rest }}"
      when: __tune_turn.rest is not none

    - name: End the canary's turn
      hotpath.linux._tuning:
        event: rested

  rescue:
    - name: Undo the step
      ansible.builtin.include_tasks: tune_undo.yml
