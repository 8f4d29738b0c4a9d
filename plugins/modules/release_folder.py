#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: release_folder
short_description: Fill the air-gap folder on a connected machine
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Fetches C(kube_version) from C(k3s_release_url) into C(k3s_release_dir), with its images and checksums, and the
    URLs among C(k3s_extra_images) and C(k3s_python_archive).
  - Runs on the controller and contacts no node. A file that has its checksum is not fetched again.
options:
  architectures:
    description: Those of the nodes, among V(amd64), V(arm64) and V(armhf).
    type: list
    elements: str
    default: [amd64]
"""

EXAMPLES = r"""
- name: Fill the air-gap folder
  slipway.k3s.release_folder:
    architectures: [amd64, arm64]
"""

RETURN = r"""
folder:
  description: The folder.
  type: str
  returned: success
fetched:
  description: The files that were missing or wrong.
  type: list
  elements: str
  returned: success
"""
