# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _benchmark
short_description: Plan a measurement, make one of its calls, or give its figures (private)
version_added: 0.2.0
extends_documentation_fragment: hotpath.linux._job
"""

EXAMPLES = r"""
# Only the collection's own tasks call it.
"""

RETURN = r"""
calls:
  description: The calls to make, each with the host to delegate it to.
  returned: for the job C(begin)
  type: list
  elements: dict
"""
