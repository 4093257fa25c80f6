---
- name: Stand for a user's undo
  ansible.builtin.debug:
    msg: undo
