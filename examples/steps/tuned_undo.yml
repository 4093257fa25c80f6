---
# Undoes tuned_apply.yml. It does nothing where that has not run, and keeps a profile that someone has selected since.

- name: Look at tuned
  ansible.builtin.import_tasks: tuned_look.yml

- name: Go back to the earlier profile, to tuned's own choice, or to none
  ansible.builtin.command:
    argv: "{{ ['tuned-adm'] + (['auto_profile'] if tuned_note.earlier.automatic else by_name) }}"
    expand_argument_vars: false
  vars:
    by_name: "{{ ['profile'] + tuned_note.earlier.profile if tuned_note.earlier.profile else ['off'] }}"
  changed_when: true
  when: tuned_is_ours

- name: Remove the note
  ansible.builtin.file:
    path: /etc/tuned/trial.json
    state: absent
