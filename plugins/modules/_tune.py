# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _tune
short_description: Plan, record and judge a tuning (private)
version_added: 0.2.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own tasks call it.
"""

RETURN = r"""
lines:
  description: The plan or the verdicts, for printing.
  returned: for the jobs C(begin), C(round), C(report) and C(report_given)
  type: list
  elements: str
"""
