"""One cgroup per machine. It says whether the machine runs, and ends all of its processes at once."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._provision.resource import wait_for
from . import host

PREFIX = "slipway-"
_MOUNT = Path("/sys/fs/cgroup")
_SLICE = "machine.slice"


def root() -> Path:
    """The cgroup v2 tree, which a hybrid host keeps beside its v1 trees."""
    return _MOUNT if (_MOUNT / "cgroup.controllers").exists() else _MOUNT / "unified"


def _owned_by_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def path(name: str) -> Path:
    return root() / (f"{_SLICE}/{PREFIX}{name}.scope" if _owned_by_systemd() else f"{PREFIX}{name}")


def existing() -> list[Path]:
    return sorted(path("").parent.glob(f"{PREFIX}*"))


def launcher(name: str) -> list[str]:
    """The words to put before a command so that it runs in the named cgroup, in the caller's namespaces."""
    enter = ["sh", str(Path(__file__).with_name("enter-cgroup.sh")), str(path(name))]
    if not _owned_by_systemd():
        return enter
    scope = [f"--unit={PREFIX}{name}", f"--slice={_SLICE}", "--property=Delegate=yes", "--property=TasksMax=infinity"]
    return ["systemd-run", "--quiet", "--scope", "--collect", *scope, *enter]


def offer_controllers() -> None:
    """Do at the top of the tree what systemd would. A container's top holds processes, and then refuses."""
    if root() == _MOUNT and not _owned_by_systemd():
        for controller in host.read(_MOUNT / "cgroup.controllers").split():
            with contextlib.suppress(OSError):
                (_MOUNT / "cgroup.subtree_control").write_text(f"+{controller}")


def populated(group: Path) -> bool:
    return "populated 1" in host.read(group / "cgroup.events")


def processes(group: Path) -> list[int]:
    return [int(pid) for pid in host.read(group / "cgroup.procs").split()]


def remove(group: Path) -> None:
    """Kill everything in the cgroup, and delete it."""

    def gone() -> bool | None:
        with contextlib.suppress(FileNotFoundError):
            (group / "cgroup.kill").write_text("1")
        if _owned_by_systemd():
            # Returns once the scope's name is free again. It fails if the scope has already gone.
            host.attempt("systemctl", "stop", group.name)
        if not populated(group):
            host.attempt("find", group, "-depth", "-type", "d", "-delete")
        return None if group.exists() else True

    if group.exists():
        wait_for(f"the processes in {group} to end", gone, 60, interval=0.05)
