#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_probe
short_description: Probe a node for the planner
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Calls M(slipway.k3s.node_probe) and keeps the report. A host that does not answer is recorded, and the
    task passes.
  - It is a part of the collection's roles, and its options may change with them.
"""

EXAMPLES = r"""
- name: Probe a node for the planner
  slipway.k3s.cluster_probe:
"""

RETURN = r"""
answered:
  description: Whether the host was probed.
  type: bool
  returned: success
"""
