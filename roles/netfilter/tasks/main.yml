---
- name: Switch
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: guarded
  vars:
    __switch_states:
      netfilter: "{{ netfilter_state }}"
  when: netfilter_state is defined

- name: Gather the facts
  hotpath.linux.overhead_facts:
    gather_subset: [netfilter]
  # Outside check mode, the switch has set them.
  when: netfilter_state is undefined or netfilter_result.previewed
