#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_lock
short_description: Take or release the cluster's lock
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Runs on a server whose API answers.
  - It is a part of the collection's roles, and its options may change with them.
options:
  state:
    description: Whether this run should hold the lock.
    type: str
    choices:
      - held
      - released
    required: true
"""

EXAMPLES = r"""
- name: Take or release the cluster's lock
  slipway.k3s.cluster_lock:
    state: released
"""

RETURN = r"""
changed:
  description: Whether the lock was taken or released.
  type: bool
  returned: success
"""
