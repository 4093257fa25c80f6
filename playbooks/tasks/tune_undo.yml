---
- name: Undo the step, even if the results cannot be written
  block:
    - name: Note why the step failed
      hotpath.linux._tuning:
        event: failure
        cause: "{{ ansible_failed_result.stderr | default('', true) or ansible_failed_result.msg | default('', true) }}"

  always:
    - name: Try the undo
      block:
        - name: Switch back
          ansible.builtin.include_role:
            name: hotpath.linux.switch
          vars:
            __switch_states: "{{ __tune_turn.undo.states }}"
            __switch_repeat: "{{ __tune_turn.undo.repeat }}"

        - name: Note that it is undone
          hotpath.linux._tuning:
            event: rested

      rescue:
        - name: Go on to the report, which names what is left
          ansible.builtin.debug:
            msg: "{{ inventory_hostname }}: the undo of {{ __tune_step }}, or the health check after it, failed too."
