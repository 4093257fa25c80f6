# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _tuning
short_description: Record an event of a tuning in results.json (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the playbook C(tune). It runs on the controller, and may differ in any release.
options:
  event:
    description: What has happened. Each event has further arguments of its own.
    type: str
    required: true
"""

EXAMPLES = r"""
# Only the playbook tune calls it.
"""

RETURN = r"""
lines:
  description: The plan, for printing. Other events return what C(tune) does next.
  returned: for the event C(begin)
  type: list
  elements: str
"""
