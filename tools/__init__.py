"""The generator of what Ansible needs as files. It is not shipped."""
