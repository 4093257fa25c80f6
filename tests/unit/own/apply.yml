---
- name: Stand for a user's apply
  ansible.builtin.debug:
    msg: apply
