#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_render
short_description: Write each node's files on the controller
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Contacts no node. Secrets are replaced by a placeholder.
  - It is a part of the collection's roles, and its options may change with them.
options:
  dest:
    description: The folder. Without it the files are only checked.
    type: path
"""

EXAMPLES = r"""
- name: Write each node's files on the controller
  slipway.k3s.cluster_render:
    dest: rendered
"""

RETURN = r"""
files:
  description: How many files there are.
  type: int
  returned: when O(dest) is set
"""
