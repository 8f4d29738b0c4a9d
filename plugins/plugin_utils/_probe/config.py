"""Reads config.yaml the way k3s does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from .._settings import paths

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_config(text: str | None) -> dict[str, Any]:
    try:
        parsed = yaml.load(text or "", _LOADER)
    except yaml.YAMLError:
        return {}
    return {str(key): value for key, value in parsed.items()} if isinstance(parsed, dict) else {}


def drop_ins(files: Mapping[str, Any], main: str = paths.CONFIG) -> list[str]:
    return sorted(path for path in files if path.startswith(f"{main}.d/"))


def merged_config(files: Mapping[str, str], main: str = paths.CONFIG) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in (main, *drop_ins(files, main)):
        for key, value in parse_config(files.get(path)).items():
            name = key.removesuffix("+")
            merged[name] = [*as_list(merged[name]), *as_list(value)] if name != key and name in merged else value
    return merged


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
