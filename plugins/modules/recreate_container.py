#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: recreate_container
short_description: Replace a Docker container by a copy that differs only in what the switches ask
version_added: 0.3.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For a C(hotpath_recreate_tasks) file. Anywhere else, it refuses to replace a container.
  - The copy has the same image, environment, volumes, labels and limits. It is created before the old container stops.
  - The old container stays under another name until the new one is verified, and is put back otherwise.
  - A description is optional. It must match the container, and is used to make one that no longer exists.
requirements:
  - root
  - Docker Compose 2.24.4 or later, for O(compose)
attributes:
  check_mode:
    description: No container is recreated in check mode.
    support: none
options:
  container:
    description: The variable C(hotpath_container).
    type: dict
    required: true
  run:
    description:
      - How C(docker run) makes it, as JSON with its C(image) and the lists C(options), C(network) and C(command).
      - It is not logged, and no variable that it sets reaches a command line.
    type: json
  compose:
    description: How Compose makes it, as JSON with its C(service) and the list of C(options) that stand before C(up).
    type: json
"""

EXAMPLES = r"""
- name: Copy the container, with what the switches ask
  hotpath.linux.recreate_container:
    container: "{{ hotpath_container }}"
"""

RETURN = r"""
id:
  description: The ID of the new container.
  returned: success
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import lock
from ..module_utils._core.host import Host
from ..module_utils._core.option import Option, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._system.containers.recreation import calls


def main() -> None:
    # As one text: of a mapping, Ansible would hide each word wherever a message has it.
    description = Option("json", no_log=True)
    options = {"container": Option("dict", required=True), "run": description, "compose": description}
    module = AnsibleModule(argument_spec=argument_spec(options), mutually_exclusive=[("run", "compose")])

    def work(host: Host) -> dict[str, Any]:
        described = {kind: module.params[kind] for kind in ("run", "compose") if module.params[kind]}
        with lock.exclusive():
            made = calls.replace(host, module.params["container"], described)
        return {"changed": True, "id": made}

    respond(module, work)


if __name__ == "__main__":
    main()
