---
- name: Collect each job
  vars:
    __benchmark_jobs: "{{ __benchmark_sent.results | hotpath.linux._jobs_of(__benchmark_profiler, inventory_hostname) }}"
  ignore_unreachable: true
  block:
    - name: Wait for the job
      ansible.builtin.async_status:
        jid: "{{ __benchmark_job.id }}"
      delegate_to: "{{ __benchmark_job.host }}"
      loop: "{{ __benchmark_jobs }}"
      loop_control:
        loop_var: __benchmark_job
        label: "{{ __benchmark_job.host }}"
      register: __benchmark_collected
      until: __benchmark_collected.finished | default(true) | bool
      retries: "{{ __benchmark_patience }}"
      delay: 1
      failed_when: false

    - name: Remove the job's file
      ansible.builtin.async_status:
        jid: "{{ __benchmark_job.id }}"
        mode: cleanup
      delegate_to: "{{ __benchmark_job.host }}"
      loop: "{{ __benchmark_jobs }}"
      loop_control:
        loop_var: __benchmark_job
        label: "{{ __benchmark_job.host }}"
      failed_when: false
