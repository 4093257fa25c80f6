---
# It has a load of its own, because perf would slow a sample.
- name: Profile the kernel under load
  block:
    - name: Send load beside perf
      ansible.builtin.include_role:
        name: hotpath.linux.benchmark
        tasks_from: measure
      vars:
        __benchmark_profile_now: true

    - name: Save the profile
      hotpath.linux._tuning:
        event: profile
        profile: "{{ benchmark_result.profile }}"

  rescue:
    - name: Go on without it
      hotpath.linux._tuning:
        event: profile
        profile:
          problem: "{{ ansible_failed_result.msg | default('The load failed.') }}"
