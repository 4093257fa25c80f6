---
ansible_python_interpreter: /usr/local/bin/deploy-python
ansible_ssh_common_args: -F {{ ansible_control_path_dir }}/ssh_config
ansible_control_path_dir: /run/hotpath-{{ lookup('ansible.builtin.env', 'HOTPATH_LAB') or 'lab' }}
ansible_ssh_use_tty: false
