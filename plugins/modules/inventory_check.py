#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: Check that the inventory loaded and has a server
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Fails where Ansible would only warn, and finds the groups that each host belongs in under any dialect.
  - It is a part of the collection's roles, and its options may change with them.
"""

EXAMPLES = r"""
- name: Check that the inventory loaded and has a server
  slipway.k3s.inventory_check:
"""

RETURN = r"""
missing_groups:
  description: The groups that each host still has to join.
  type: dict
  returned: success
ssh_arguments:
  description: For each node that is reached through the host C(bastion), its C(ansible_ssh_common_args).
  type: dict
  returned: for a static inventory
"""
