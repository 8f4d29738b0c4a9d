"""Installs distribution packages."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .system import Failure, run, which

SECONDS = 600
_INSTALL = {
    "apt-get": ("-y", "-o", "DPkg::Lock::Timeout=300", "--no-install-recommends", "install"),
    "dnf": ("-y", "install"),
    "yum": ("-y", "install"),
    "zypper": ("--non-interactive", "install"),
}


def package_manager() -> str | None:
    """None on image-based hosts too, where an installed package appears only after a reboot."""
    if Path("/run/ostree-booted").exists() or which("transactional-update"):
        return None
    return next((name for name in _INSTALL if which(name)), None)


def install_packages(names: Sequence[str]) -> None:
    manager = package_manager()
    if manager is None:
        raise Failure(f"There is no package manager to install {', '.join(names)} with.")
    if manager == "apt-get":
        run(manager, "update", seconds=SECONDS)
    run(manager, *_INSTALL[manager], *names, seconds=SECONDS, environment={"DEBIAN_FRONTEND": "noninteractive"})
