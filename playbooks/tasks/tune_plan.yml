---
- name: Read the settings
  hotpath.linux._tune:
    job: read
  register: __tune_read

- name: Look for an interrupted tuning # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tune:
    job: open
  run_once: true
  register: __tune_opened

# Under live traffic, no canary is drained while another is.
- name: Bring back a canary that it left out of service
  ansible.builtin.include_tasks: tune_job.yml
  vars:
    __tune_job: put_back
  loop: "{{ [inventory_hostname] if __tune_read.is_missed and __tune_opened.resumes else [] }}"
  loop_control:
    loop_var: __tune_canary

- name: Roll back what it left switched
  ansible.builtin.include_tasks: tune_job.yml
  vars:
    __tune_job: put_back
  loop: "{{ [inventory_hostname] if inventory_hostname in __tune_opened.switched or __tune_read.is_leased else [] }}"
  loop_control:
    loop_var: __tune_canary

- name: Check the load
  ansible.builtin.import_tasks: tune_load.yml
  vars:
    __tune_calls: "{{ __tune_read.calls }}"

- name: Plan each step
  hotpath.linux._tune:
    job: assess
  register: __tune_assessed

- name: Schedule the tuning # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._tune:
    job: begin
  run_once: true
  register: __tune_begun

- name: Print the plan # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __tune_begun.lines }}"
  run_once: true

- name: Install what the load needs
  when: __tune_assessed.calls | length > 0 and not ansible_check_mode
  block:
    - name: Install it
      ansible.builtin.import_tasks: tune_load.yml
      vars:
        __tune_calls: "{{ __tune_assessed.calls }}"

    - name: Require that it is there
      hotpath.linux._tune:
        job: require_installed
