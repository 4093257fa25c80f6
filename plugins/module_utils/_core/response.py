"""One result or one message for Ansible. Apart from the lifecycle, which a module that only looks need not compile."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from .errors import HotpathError, Refusal, Reverted
from .host import Host


def respond(module: AnsibleModule, work: Callable[[Host], dict[str, Any]]) -> None:
    try:
        result = work(Host(module, only_looks=module.check_mode))
    except HotpathError as error:
        module.fail_json(msg=str(error), refused=isinstance(error, Refusal), reverted=isinstance(error, Reverted))
    except MemoryError:
        module.fail_json(msg="The module ran out of memory on the host. Free some memory and run this again.")
    module.exit_json(**result)
