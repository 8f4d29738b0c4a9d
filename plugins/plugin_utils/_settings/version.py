"""k3s versions. Unlike semantic versions, they are ordered by the +k3sN suffix too."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

_FINAL = 10**6  # sorts after every release candidate
_FORM = re.compile(r"v?(\d+)\.(\d+)\.(\d+)(?:-rc(\d+))?(?:[+-]k3s(\d+))?")


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int
    patch: int
    candidate: int = field(default=_FINAL)
    build: int = 1

    @classmethod
    def parse(cls, value: Any) -> Version:
        match = _FORM.fullmatch(str(value).strip().lower())
        if not match:
            raise ValueError(f"it must be a whole k3s version such as {DEFAULT_VERSION}")
        major, minor, patch, candidate, build = match.groups()
        return cls(int(major), int(minor), int(patch), int(candidate or _FINAL), int(build or 1))

    def __str__(self) -> str:
        candidate = "" if self.candidate == _FINAL else f"-rc{self.candidate}"
        return f"v{self.major}.{self.minor}.{self.patch}{candidate}+k3s{self.build}"


DEFAULT_VERSION = Version(1, 36, 5)
