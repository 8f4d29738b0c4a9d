#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_users
short_description: Keep a kubeconfig on the controller for each declared user
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Runs on a server whose API answers, and contacts it only when a certificate is missing or near its end.
  - It is a part of the collection's roles, and its options may change with them.
"""

EXAMPLES = r"""
- name: Keep a kubeconfig for each declared user
  slipway.k3s.cluster_users:
"""

RETURN = r"""
written:
  description: The kubeconfigs that were written.
  type: list
  elements: str
  returned: when the inventory has or had users
removed:
  description: The kubeconfigs of users that are no longer declared.
  type: list
  elements: str
  returned: when the inventory has or had users
"""
