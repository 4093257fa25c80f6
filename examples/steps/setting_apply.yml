---
# A step of your own that adds a file of settings to a service, and restarts it. For nginx:
#
#   hotpath_steps:
#     - {name: no access log, apply: setting_apply.yml, undo: setting_undo.yml}
#   setting_service: nginx
#   setting_file: /etc/nginx/conf.d/trial.conf
#   setting_text: access_log off;
#
# For a flag of the JVM:
#
#   setting_service: api
#   setting_file: /etc/systemd/system/api.service.d/trial.conf
#   setting_text: |
#     [Service]
#     Environment=JAVA_TOOL_OPTIONS=-XX:+UseParallelGC
#
# Name a file that does not exist yet, because the undo removes it.

- name: Make the folder # noqa: risky-file-permissions (one that exists keeps its mode)
  ansible.builtin.file:
    path: "{{ setting_file | dirname }}"
    state: directory

- name: Write the setting
  ansible.builtin.copy:
    content: "{{ setting_text }}"
    dest: "{{ setting_file }}"
    mode: "0644"

- name: Restart the service
  ansible.builtin.import_tasks: setting_restart.yml
