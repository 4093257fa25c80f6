---
- name: Sum up, and save the JSON # noqa: run-once[task] (the strategy is linear)
  hotpath.linux._survey:
    job: sum_up
  register: __inspect_summary
  run_once: true

- name: Print the table # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.debug:
    msg: "{{ __inspect_summary.lines }}"
  run_once: true

- name: Publish the summary # noqa: run-once[task] (the strategy is linear)
  ansible.builtin.set_stats:
    data:
      hotpath_summary: "{{ __inspect_summary.stats }}"
    aggregate: false
  run_once: true
