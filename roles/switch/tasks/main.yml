---
- name: Switch {{ __switch_name }}
  hotpath.linux._change:
    job: role
    switch: "{{ __switch_name }}"
  register: __switch_job

- name: Run your tasks
  ansible.builtin.include_tasks: your_tasks.yml
  when: __switch_job.paused_for is defined

- name: Publish the result
  ansible.builtin.set_fact:
    "{{ __switch_name }}_result": "{{ __switch_job.result }}" # noqa: var-naming[no-role-prefix]
  when: __switch_job.result is defined

- name: Say what is still needed
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} still needs {{ __switch_job.needs }}."
  when: __switch_job.needs | default('') | length > 0

- name: Report the failure
  ansible.builtin.fail:
    msg: "{{ __switch_job.failure }}"
  when: __switch_job.failure is defined
