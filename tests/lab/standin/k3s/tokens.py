"""Short and secure tokens."""

import hashlib
import re
import time
from pathlib import Path
from typing import NamedTuple

from . import files, log
from .config import Config
from .log import Fatal

_FILE_POLLS = 120


class Token(NamedTuple):
    password: str
    ca_hash: str = ""
    user: str = ""


def parse(text: str) -> Token:
    if not text.startswith("K10"):
        return Token(text)
    if match := re.fullmatch(r"K10([0-9a-f]{64})?::([^:]*):(.+)", text, re.DOTALL):
        return Token(match[3], match[1] or "", match[2])
    raise Fatal("failed to normalize token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")


def secure(ca: bytes, user: str, password: str) -> str:
    return f"K10{ca_hash(ca)}::{user}:{password}"


def ca_hash(ca: bytes) -> str:
    return hashlib.sha256(ca).hexdigest()


def configured(config: Config, option: str) -> Token | None:
    """The token that `<option>-file` or else `<option>` gives."""
    text = _await_file(Path(config[f"{option}-file"])) if config[f"{option}-file"] else config[option]
    return parse(text) if text else None


def _await_file(path: Path) -> str:
    for _ in range(_FILE_POLLS):
        if path.exists():
            return files.read(path)
        log.info(f'Waiting for file "{path}" to be created')
        time.sleep(2)
    raise Fatal(f"Timeout while trying to read the file {path}")
