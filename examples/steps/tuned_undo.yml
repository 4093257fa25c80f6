---
# Undoes tuned_apply.yml. It does nothing where that has not run.

- name: Look for the note of the earlier profile
  ansible.builtin.stat:
    path: /etc/tuned/active_profile.before-trial
  register: tuned_note

- name: Go back to the earlier profile
  when: tuned_note.stat.exists
  block:
    - name: Read the note
      ansible.builtin.slurp:
        src: /etc/tuned/active_profile.before-trial
      register: tuned_noted

    - name: Select that profile, or none
      ansible.builtin.command:
        argv: "{{ ['tuned-adm'] + (['profile'] + profiles if profiles else ['off']) }}"
        expand_argument_vars: false
      vars:
        profiles: "{{ (tuned_noted.content | b64decode).split() }}"
      changed_when: true

    - name: Remove the note
      ansible.builtin.file:
        path: /etc/tuned/active_profile.before-trial
        state: absent
