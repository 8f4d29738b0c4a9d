"""The one place where a node module's outcome becomes an Ansible result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .system import Failure


def finish(module: AnsibleModule, work: Callable[[], dict[str, Any]]) -> None:
    try:
        result = work()
    except (Failure, OSError) as failure:
        module.fail_json(msg=str(failure))
    module.exit_json(**result)
