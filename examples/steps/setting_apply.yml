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
# Only root can read the file. For a service that reads it as another user, set setting_mode: "0644".

- name: Look at the file
  ansible.builtin.import_tasks: setting_look.yml

- name: Require that the file is new, or as this step wrote it
  ansible.builtin.fail:
    msg: "{{ setting_file }} exists, and is not as this step wrote it. Name a new file in setting_file."
  when: setting_found.stat.exists and not setting_is_ours

- name: Make the folder # noqa: risky-file-permissions (one that exists keeps its mode)
  ansible.builtin.file:
    path: "{{ setting_file | dirname }}"
    state: directory

# Or an interruption between the two writes would leave a file that differs from its copy.
- name: Remove what an earlier run wrote
  ansible.builtin.file:
    path: "{{ setting_file }}"
    state: absent
  when: setting_is_ours

- name: Write the copy, and then the setting
  ansible.builtin.copy:
    content: "{{ setting_text }}"
    dest: "{{ setting_path }}"
    mode: "{{ setting_mode | default('0600') }}"
  loop: ["{{ setting_copy }}", "{{ setting_file }}"]
  loop_control:
    loop_var: setting_path
  # The text may hold a secret.
  diff: false

- name: Restart the service
  ansible.builtin.import_tasks: setting_restart.yml
