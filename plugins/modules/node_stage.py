#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_stage
short_description: Prepare a host, and bring it verified release files
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - k3s itself is not changed until M(slipway.k3s.node_apply) runs.
  - It is a part of the collection's roles, and its options may change with them.
extends_documentation_fragment:
  - slipway.k3s.node
options:
  assets:
    description: The files.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: Its name in the release.
        type: str
        required: true
      source:
        description: A URL, or a path on the node.
        type: str
        required: true
      sha256:
        description: Its checksum.
        type: str
      checksums:
        description: The URL of a file that lists its checksum.
        type: str
      is_binary:
        description: Whether it is k3s itself, whose version is checked.
        type: bool
        default: false
  version:
    description: The version that the binary has to report.
    type: str
    required: true
  packages:
    description: Distribution packages to install.
    type: list
    elements: str
    default: []
  selinux_repository:
    description: The definition of the repository of k3s's SELinux policy, for a host that has none.
    type: str
  host_entries:
    description: Our lines in C(/etc/hosts). Unset leaves them as they are, as it does for the next two.
    type: list
    elements: str
  trusted_cas:
    description: Our certificates in the host's trust store, as PEM.
    type: list
    elements: str
  firewall_rules:
    description: What ufw or firewalld has to let in, such as V(tcp 10250 from 10.0.0.0/24).
    type: list
    elements: str
  interface:
    description: The cluster's interface, whose firewalld zone gets the rules.
    type: str
  environment:
    description: Variables for the downloads, such as proxies.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Bring release files to a node and verify them
  slipway.k3s.node_stage:
    version: v1.36.5+k3s1
    packages:
      - keepalived
"""

RETURN = r"""
changed:
  description: Always true, since the roles call it only when something is missing.
  type: bool
  returned: success
"""

from typing import IO

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

from ..module_utils._node.entry import BINARY, finish
from ..module_utils._node.prepare import prepare_host

OPTIONS = {
    **BINARY,
    "assets": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "name": {"type": "str", "required": True},
            "source": {"type": "str", "required": True, "no_log": True},
            "sha256": {"type": "str"},
            "checksums": {"type": "str", "no_log": True},
            "is_binary": {"type": "bool", "default": False},
        },
    },
    "version": {"type": "str", "required": True},
    "packages": {"type": "list", "elements": "str", "default": []},
    "selinux_repository": {"type": "str"},
    "host_entries": {"type": "list", "elements": "str"},
    "trusted_cas": {"type": "list", "elements": "str"},
    "firewall_rules": {"type": "list", "elements": "str"},
    "interface": {"type": "str"},
    "environment": {"type": "list", "elements": "str", "default": [], "no_log": True},
}


def open_source(source: str) -> IO[bytes]:
    stream: IO[bytes] = open(source, "rb") if source.startswith("/") else open_url(source, timeout=60)  # noqa: SIM115
    return stream


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    finish(module, lambda: prepare_host(module.params, open_source))


if __name__ == "__main__":
    main()
