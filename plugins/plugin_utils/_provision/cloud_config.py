"""The first-boot data that every provider gives a machine. It holds no secret."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from .spec import Login


def cloud_config(hostname: str, login: Login, extra: Mapping[str, Any] | None = None) -> str:
    """The user's extra keys win, except that lists are joined so that our login always exists."""
    config: dict[str, Any] = {
        "hostname": hostname,
        "ssh_pwauth": False,
        "users": [
            {
                "name": login.user,
                "shell": "/bin/bash",
                "sudo": "ALL=(ALL) NOPASSWD:ALL",
                "lock_passwd": True,
                "ssh_authorized_keys": list(login.public_keys),
            }
        ],
    }
    for key, value in (extra or {}).items():
        joined = isinstance(value, list) and isinstance(config.get(key), list)
        config[key] = [*config[key], *value] if joined else value
    return "#cloud-config\n" + yaml.safe_dump(config, width=2**16)
