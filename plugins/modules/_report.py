# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _report
short_description: Write the results, decision and report of a tuning (private)
version_added: 0.3.0
extends_documentation_fragment: hotpath.linux._action
"""

EXAMPLES = "# Only the collection's own tasks call it."

RETURN = r"""
lines:
  description: The table of verdicts, for printing.
  returned: success
  type: list
  elements: str
"""
