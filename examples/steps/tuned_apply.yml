---
# A step of your own that selects a profile of tuned, which must be running:
#
#   hotpath_steps:
#     - {name: network-latency, apply: tuned_apply.yml, undo: tuned_undo.yml}
#   tuned_profile_to_try: network-latency
#
# The earlier profile is noted on the host, so that the undo also works in a later run.

- name: Note the profile in use
  ansible.builtin.copy:
    src: /etc/tuned/active_profile
    remote_src: true
    dest: /etc/tuned/active_profile.before-trial
    # A second run must not take the new profile for the earlier one.
    force: false
    mode: "0644"

- name: Select the profile to try
  ansible.builtin.command:
    argv: [tuned-adm, profile, "{{ tuned_profile_to_try }}"]
    expand_argument_vars: false
  changed_when: true
