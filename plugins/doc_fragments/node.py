# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  binary:
    description: Where the k3s binary is.
    type: path
    default: /usr/local/bin/k3s
"""

    DATA_DIR = r"""
options:
  data_dir:
    description: The data directory of k3s.
    type: path
    default: /var/lib/rancher/k3s
"""

    API_URL = r"""
options:
  api_url:
    description: Where this server listens.
    type: str
    default: https://127.0.0.1:6443
"""
