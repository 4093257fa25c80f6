# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _change
short_description: Change a host, verify that, and roll back after a failure (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's own roles and playbooks. It runs on the controller, and may differ in any release.
options:
  job:
    description: What to do. Some jobs have further arguments.
    type: str
    required: true
"""

EXAMPLES = r"""
# Only the collection's own tasks call it.
"""

RETURN = r"""
paused_for:
  description: The tasks file of the user's that must run before the job C(resume).
  returned: where the job needs one
  type: dict
"""
