---
# Undoes setting_apply.yml. It does nothing where that has not run, and removes no file that someone else wrote.

- name: Look at the file
  ansible.builtin.import_tasks: setting_look.yml

- name: Take the setting back
  when: setting_copied.stat.exists
  block:
    - name: Require that nobody has edited the file
      ansible.builtin.fail:
        msg: >-
          {{ setting_file }} was edited after this step wrote it, so it stays. Take the tried setting out of it,
          restart {{ setting_service }}, and delete {{ setting_copy }}.
      when: setting_found.stat.exists and not setting_is_ours

    - name: Remove the setting
      ansible.builtin.file:
        path: "{{ setting_file }}"
        state: absent

    - name: Restart the service
      ansible.builtin.import_tasks: setting_restart.yml

    # Last, so that an interrupted undo still restarts the service when it is run again.
    - name: Remove the copy
      ansible.builtin.file:
        path: "{{ setting_copy }}"
        state: absent
