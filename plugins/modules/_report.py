# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _report
short_description: Write the results, decision and report of a tuning (private)
version_added: 0.3.0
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
lines:
  description: The table of verdicts, for printing.
  returned: success
  type: list
  elements: str
"""
