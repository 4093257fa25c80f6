---
- name: Switch the canary
  hotpath.linux._change:
    job: turn
  register: __switch_job

- name: Run your tasks
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: your_tasks
  when: __switch_job.paused_for is defined

- name: Send the load
  ansible.builtin.import_tasks: tune_load.yml
  vars:
    __tune_calls: "{{ __switch_job.calls }}"

- name: Save the sample
  hotpath.linux._tune:
    job: record
  register: __tune_saved

- name: Show progress
  ansible.builtin.debug:
    msg: "{{ __tune_saved.text }}"
  when: __tune_saved.text is defined
