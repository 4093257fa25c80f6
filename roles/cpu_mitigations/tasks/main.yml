---
- name: Switch
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: guarded
  vars:
    __switch_states:
      cpu_mitigations: "{{ cpu_mitigations_state }}"
  when: cpu_mitigations_state is defined

- name: Gather the facts
  hotpath.linux.overhead_facts:
    gather_subset: [cpu_mitigations]
  # Outside check mode, the switch has set them.
  when: cpu_mitigations_state is undefined or cpu_mitigations_result.previewed
