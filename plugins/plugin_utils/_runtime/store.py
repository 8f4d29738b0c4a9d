"""Carries typed values, secrets among them, from one task to the next without making them Ansible variables.

The files are in the run's own private folder on the controller, which Ansible removes when it exits.
"""

from __future__ import annotations

import hashlib
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ansible import constants

from .._artifacts.folder import write_private
from .._problems import Refused

T = TypeVar("T")


@dataclass(frozen=True)
class RunStore:
    folder: Path

    @classmethod
    def of_this_run(cls) -> RunStore:
        return cls(Path(getattr(constants, "DEFAULT_LOCAL_TMP")) / "slipway")  # noqa: B009 (set at import time)

    def put(self, value: object, key: str = "") -> None:
        write_private(self._path(type(value), key), pickle.dumps(value))

    def find(self, kind: type[T], key: str = "") -> T | None:
        try:
            value: T = pickle.loads(self._path(kind, key).read_bytes())
        except FileNotFoundError:
            return None
        return value

    def get(self, kind: type[T], key: str = "") -> T:
        value = self.find(kind, key)
        if value is None:
            raise Refused("This task needs the tasks that come before it in the slipway.k3s roles: run the role.")
        return value

    def drop(self, kind: type, key: str = "") -> None:
        self._path(kind, key).unlink(missing_ok=True)

    def _path(self, kind: type, key: str) -> Path:
        return self.folder / f"{kind.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
