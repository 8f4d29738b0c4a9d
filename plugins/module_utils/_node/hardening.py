"""The file modes of the CIS guide, which k3s does not set by itself."""

from __future__ import annotations

from pathlib import Path


def exposed_files(data_dir: Path) -> list[Path]:
    candidates = (*data_dir.glob("server/tls/*.crt"), *data_dir.glob("server/logs"))
    return [path for path in candidates if path.stat().st_mode & 0o077]


def make_private(data_dir: Path) -> None:
    for path in exposed_files(data_dir):
        path.chmod(path.stat().st_mode & 0o700)
