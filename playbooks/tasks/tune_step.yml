---
- name: Measure one step
  block:
    - name: Start with no samples
      ansible.builtin.set_fact:
        __tune_samples: []

    - name: Take each sample
      ansible.builtin.include_tasks: tune_sample.yml
      loop: "{{ __tune_step.order }}"
      loop_control:
        loop_var: __tune_slot

    - name: Judge the step
      ansible.builtin.set_fact:
        __tune_result: "{{ __tune_step | hotpath.linux._judged(__tune_samples, __tune_settings, __tune_steps) }}"

    - name: Keep the step or undo it
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      vars:
        __switch_states: "{{ __tune_step.states if __tune_result.kept else __tune_step.baseline }}"
      when: __tune_step.order | length > 0

  rescue:
    - name: Note why the step failed
      ansible.builtin.set_fact:
        __tune_result: "{{ __tune_step | hotpath.linux._invalid(__tune_samples, ansible_failed_result) }}"

    - name: Undo the step
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      vars:
        __switch_states: "{{ __tune_step.baseline }}"

  always:
    - name: Record the step
      ansible.builtin.set_fact:
        __tune_record: "{{ __tune_record | combine({'steps': [__tune_result]}, list_merge='append') }}"

    - name: Report
      ansible.builtin.import_tasks: tune_report.yml

- name: Stop after a failed step
  ansible.builtin.fail:
    msg: "The step {{ __tune_step.name }} failed and was undone; those kept before it stay. {{ __tune_result.reason }}"
  when: __tune_result.verdict == 'invalid'
