---
# Reads the profile in use, and the note that tuned_apply.yml leaves.

- name: Read the profile, how it was chosen, and the note
  ansible.builtin.shell:
    cmd: for file in active_profile profile_mode trial.json; do echo "=$(test ! -e $file || cat $file)"; done
    chdir: /etc/tuned
  register: tuned_read
  changed_when: false

- name: Name what was read
  ansible.builtin.set_fact:
    tuned_now:
      profile: "{{ tuned_read.stdout_lines[0][1:].split() }}"
      automatic: "{{ tuned_read.stdout_lines[1] == '=auto' }}"
    tuned_note: "{{ tuned_read.stdout_lines[2][1:] | default('{}', true) | from_json }}"

- name: See whether this step selected the profile in use
  ansible.builtin.set_fact:
    tuned_is_ours: "{{ not tuned_now.automatic and tuned_now.profile in tuned_note.tried | default([]) }}"
