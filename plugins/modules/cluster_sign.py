#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_sign
short_description: Have the cluster sign client certificates
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - Runs on a server whose API answers.
  - It is a part of the collection's roles, and its options may change with them.
options:
  requests:
    description: For each user's name, a certificate signing request as PEM text.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Have the cluster sign a client certificate
  slipway.k3s.cluster_sign:
    requests:
      deploy: "{{ lookup('ansible.builtin.file', 'deploy.csr') }}"
"""

RETURN = r"""
certificates:
  description: For each user's name, the certificate as PEM text.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.api import Api
from ..module_utils._kube.signing import sign
from ..module_utils._node.entry import finish

OPTIONS = {"requests": {"type": "dict", "required": True}}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    finish(module, lambda: {"changed": True, "certificates": sign(Api(), module.params["requests"])})


if __name__ == "__main__":
    main()
