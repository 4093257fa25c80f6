---
- name: Switch
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: guarded
  vars:
    __switch_states:
      seccomp: "{{ seccomp_state }}"
  when: seccomp_state is defined

- name: Gather the facts
  hotpath.linux.overhead_facts:
    gather_subset: [seccomp]
    services: "{{ seccomp_services }}"
    containers: "{{ seccomp_containers }}"
    engines: "{{ seccomp_engines }}"
  # Outside check mode, the switch has set them.
  when: seccomp_state is undefined or seccomp_result.previewed
