#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_report
short_description: Save the kubeconfig and sum the run up
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Fails if the plan had to leave a node as it was.
  - It is a part of the collection's roles, and its options may change with them.
options:
  verb:
    description: The playbook that is running.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Save the kubeconfig and sum the run up
  slipway.k3s.cluster_report:
    verb: site
"""

RETURN = r"""
kubeconfig:
  description: The kubeconfig's path on the controller.
  type: str
  returned: success
status:
  description: What the status playbook shows.
  type: dict
  returned: for that playbook
"""
