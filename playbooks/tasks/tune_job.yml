---
- name: Run the job {{ __tune_job }}
  hotpath.linux._change:
    job: "{{ __tune_job }}"
  register: __switch_job

- name: Run your tasks
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: your_tasks
  when: __switch_job.paused_for is defined
