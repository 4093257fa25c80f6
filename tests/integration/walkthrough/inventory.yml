---
# The lab's two containers, under the names that the README and the manual use.
api_servers:
  hosts:
    web1:
      ansible_host: 192.0.2.1
      ansible_ssh_extra_args: -o 'ProxyCommand=ip netns exec {{ lab }}-client nc -F %h 22'
all:
  hosts:
    load1:
      ansible_host: client
  vars:
    lab: hotpath-{{ lookup('ansible.builtin.env', 'HOTPATH_LAB') or 'lab' }}
    ansible_control_path_dir: /run/{{ lab }}
    ansible_ssh_common_args: -F /run/{{ lab }}/ssh_config
    ansible_ssh_use_tty: false
    # Shorter than the defaults. A tuning of several steps keeps none before its sixth pair.
    benchmark_duration: 2
    benchmark_warmup: 1
    hotpath_pairs: 6
    hotpath_alternate_seconds: 30
