#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_step
short_description: Carry out one step of the plan
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Renders the node's files where the step needs them, and makes one module call.
  - It is a part of the collection's roles, and its options may change with them.
options:
  index:
    description: The step's position in the plan.
    type: int
    required: true
"""

EXAMPLES = r"""
- name: Carry out one step of the plan
  slipway.k3s.cluster_step:
    index: 0
"""

RETURN = r"""
restarted:
  description: Whether k3s was started or restarted.
  type: bool
  returned: when the step writes files
"""
