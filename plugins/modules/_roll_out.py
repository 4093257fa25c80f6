# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll_out
short_description: Close a batch of a roll-out, or sum it up (private)
version_added: 0.2.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = "# Only the collection's own tasks call it."

RETURN = r"""
lines:
  description: The summary, for printing.
  returned: for the job C(sum_up)
  type: list
  elements: str
"""
