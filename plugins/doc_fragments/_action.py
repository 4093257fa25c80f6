# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
author: hotpath.linux maintainers (!UNKNOWN)
description: For the collection's own roles and playbooks. It runs on the controller, and may differ in any release.
options:
  job:
    description: What to do. Some jobs have further arguments.
    type: str
    required: true
"""
