---
- name: Undrain the host
  block:
    - name: Run your undrain tasks
      ansible.builtin.include_tasks: "{{ __switch_undrain_tasks }}"
      when: __switch_undrain_tasks | length > 0

    - name: Note it
      ansible.builtin.set_fact:
        __switch_drained: false

    - name: Remove the mark
      ansible.builtin.file:
        path: "{{ __switch_survey.drain_marker }}"
        state: absent
      ignore_unreachable: true

  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __switch_ending:
          outcome: "{{ __switch_ending.outcome | default('failed') }}"
          reason: "{{ __switch_ending.reason | default('It was switched.') }} Undraining it failed: {{ ansible_failed_result | hotpath.linux._cause }}"
