#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_review
short_description: Hold the settings against the live cluster
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Refuses what cannot change, a removal that is not confirmed, and a cluster that another run holds.
  - It is a part of the collection's roles, and its options may change with them.
options:
  verb:
    description: The playbook that is running.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Hold the settings against the live cluster
  slipway.k3s.cluster_review:
    verb: site
"""

RETURN = r"""
control:
  description: A server whose API answers, if there is one.
  type: str
  returned: success
"""
