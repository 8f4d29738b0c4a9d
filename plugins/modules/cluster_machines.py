#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_machines
short_description: Create, repair or delete the machines of cluster.yml
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Runs the provider that the inventory names, with the ports and routes that the settings need.
  - It is a part of the collection's roles, and its options may change with them.
options:
  state:
    description: Whether the machines should exist.
    type: str
    choices:
      - present
      - absent
    default: present
  confirm:
    description: The cluster's name. O(state=absent) needs it.
    type: str
"""

EXAMPLES = r"""
- name: Create, repair or delete the machines of cluster.yml
  slipway.k3s.cluster_machines:
    state: present
"""

RETURN = r"""
steps:
  description: The plan, one line a step.
  type: list
  returned: success
  elements: str
look_again:
  description: Whether the inventory and the probes are out of date.
  type: bool
  returned: when O(state=present)
"""
