"""Every plugin imports this package first. Below its floor Ansible only warns, and our code would fail obscurely."""

from ansible.errors import AnsibleError
from ansible.release import __version__

OLDEST_CORE = (2, 16)

if tuple(int(part) for part in __version__.split(".")[:2]) < OLDEST_CORE:
    raise AnsibleError(
        f"hotpath.linux needs ansible-core {OLDEST_CORE[0]}.{OLDEST_CORE[1]} or later, and this is {__version__}. "
        "Install a newer one on the controller, for example with 'pipx install ansible-core'. No host was changed."
    )
