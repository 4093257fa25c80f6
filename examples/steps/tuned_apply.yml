---
# A step of your own that selects a profile of tuned, which must be running:
#
#   hotpath_steps:
#     - {name: network-latency, apply: tuned_apply.yml, undo: tuned_undo.yml}
#   tuned_profile_to_try: network-latency
#
# The earlier profile is noted on the host, so that the undo also works in a later run.

- name: Look at tuned
  ansible.builtin.import_tasks: tuned_look.yml

- name: Note the profile to go back to
  ansible.builtin.copy:
    content: "{{ note | to_json }}"
    dest: /etc/tuned/trial.json
    mode: "0644"
  vars:
    note:
      # A second run must not take the tried profile for the earlier one.
      earlier: "{{ tuned_note.earlier if tuned_is_ours else tuned_now }}"
      tried: "{{ ([tuned_now.profile] if tuned_is_ours else []) + [tuned_profile_to_try.split()] }}"

- name: Select the profile to try
  ansible.builtin.command:
    argv: [tuned-adm, profile, "{{ tuned_profile_to_try }}"]
    expand_argument_vars: false
  changed_when: true
