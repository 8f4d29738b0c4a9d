#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_plan
short_description: Decide what happens on which node, and in which order
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Changes nothing. With C(--diff) it prints the steps.
  - It is a part of the collection's roles, and its options may change with them.
options:
  verb:
    description: The playbook that is running.
    type: str
    choices: [site, verify, status, backup, restore, rotate, heal, reset]
    required: true
"""

EXAMPLES = r"""
- name: Decide what happens on which node, and in which order
  slipway.k3s.cluster_plan:
    verb: site
"""

RETURN = r"""
steps:
  description: Each step's index and title, and either the hosts that it changes or the one that it is delegated to.
  type: list
  returned: success
  elements: dict
control:
  description: The server whose API is in use when the plan ends.
  type: str
  returned: success
again:
  description: Whether another round of probing and planning follows.
  type: bool
  returned: success
"""
