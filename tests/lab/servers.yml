---
# The hosts of the lab `servers`, under the names that the README and the manual use.
api_servers:
  hosts:
    web[1:3]:
all:
  hosts:
    load1:
  vars:
    ansible_control_path_dir: /run/hotpath-{{ lookup('ansible.builtin.env', 'HOTPATH_LAB') or 'lab' }}
    ansible_ssh_common_args: -F {{ ansible_control_path_dir }}/ssh_config
    ansible_ssh_use_tty: false
    ansible_python_interpreter: /usr/bin/python3
    # Shorter than the defaults. A tuning of several steps keeps none before its sixth pair.
    benchmark_duration: 2
    benchmark_warmup: 1
    hotpath_pairs: 6
    hotpath_alternate_seconds: 30
    # The hosts share their CPUs. With more connections, each pause of a process would set the p99.
    benchmark_connections: 4
