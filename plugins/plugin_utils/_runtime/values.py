"""From Ansible's tagged and lazy values to plain ones."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError
from ansible.template import Templar
from ansible.utils.vars import transform_to_native_types


def plain(value: Any) -> Any:
    return transform_to_native_types(value, redact=False)


def rendered(templar: Templar, value: Any) -> Any:
    """Raises ValueError for a template that cannot be rendered."""
    try:
        return plain(templar.template(value))
    except AnsibleError as error:
        raise ValueError(error.message) from None
