---
# In a task and not a handler, because the sample follows at once.

- name: Keep the restarts below systemd's start limit # noqa: command-instead-of-module (the module cannot do this)
  ansible.builtin.command:
    argv: [systemctl, reset-failed, --, "{{ setting_service }}"]
    expand_argument_vars: false
  changed_when: false

- name: Restart {{ setting_service }}
  ansible.builtin.systemd_service:
    name: "{{ setting_service }}"
    state: restarted
    daemon_reload: true
