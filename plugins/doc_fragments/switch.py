# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  accept:
    description:
      - Risks that you accept, by name. A refusal on a judgement call gives the name that lifts it.
      - Names that belong to other switches are ignored, so that one list can serve all of them.
    type: list
    elements: str
    default: []
  tuning:
    description: Private to the playbook C(tune), and may change. The journal notes which tuning asked for a change.
    type: str
attributes:
  check_mode:
    description: Returns the plan and writes nothing.
    support: full
  diff_mode:
    description: Shows each file's change and each command.
    support: full
requirements:
  - systemd
  - root
notes:
  - The undo is journalled under C(/var/lib/hotpath/) before the change.
  - Outside check mode it also sets its switch's fact, which M(hotpath.linux.overhead_facts) describes.
  - The module never restarts a service or reboots. RV(pending) says what is still needed, and the role of the
    same name does it where allowed.
"""
