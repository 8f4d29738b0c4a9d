"""Writing files so that a kill never leaves half of one."""

import json
import os
import threading
from pathlib import Path


def write(path: Path, content: str | bytes, mode: int = 0o600) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    draft.chmod(mode)
    return draft.replace(path)


def write_json(path: Path, value: object, mode: int = 0o600) -> Path:
    return write(path, json.dumps(value, indent=2) + "\n", mode)


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def read(path: Path) -> str:
    """The trimmed text, or nothing if there is no such file."""
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""
