---
# An action cannot include a file, so the job in __switch_job has paused for that.
- name: Run the file
  block:
    - name: Include your tasks
      ansible.builtin.include_tasks:
        file: "{{ __switch_tasks.file }}"
        apply:
          ignore_unreachable: "{{ __switch_tasks.is_verified }}"
      # As a loop, which binds the value: your tasks may use our roles, and so replace __switch_job.
      loop: ["{{ __switch_job.paused_for }}"]
      loop_control:
        loop_var: __switch_tasks
        label: "{{ __switch_tasks.container.name or __switch_tasks.file }}"
      vars:
        hotpath_container: "{{ __switch_tasks.container }}" # noqa: var-naming[no-role-prefix]

  rescue:
    - name: Note that they failed
      hotpath.linux._change:
        job: note_failure

- name: Resume the change
  hotpath.linux._change:
    job: resume
  register: __switch_job

- name: Run further tasks of yours
  ansible.builtin.include_tasks: your_tasks.yml
  when: __switch_job.paused_for is defined
