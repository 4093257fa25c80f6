---
- name: Switch
  ansible.builtin.include_role:
    name: hotpath.linux.switch
    tasks_from: guarded
  vars:
    __switch_states:
      syscall_audit: "{{ syscall_audit_state }}"
  when: syscall_audit_state is defined

- name: Gather the facts
  hotpath.linux.overhead_facts:
    gather_subset: [syscall_audit]
  # Outside check mode, the switch has set them.
  when: syscall_audit_state is undefined or syscall_audit_result.previewed
