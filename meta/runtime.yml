---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    # Left to find the action for a name with a leading underscore, ansible-core 2.18 prints a warning.
    _counters:
      action_plugin: ansible.builtin.normal
    _forecast:
      action_plugin: ansible.builtin.normal
    _health:
      action_plugin: ansible.builtin.normal
    _lease:
      action_plugin: ansible.builtin.normal
