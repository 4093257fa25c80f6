# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _change
short_description: Change a host, verify that, and roll back after a failure (private)
version_added: 0.2.0
extends_documentation_fragment: hotpath.linux._job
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
