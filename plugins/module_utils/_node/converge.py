"""Writes a node's files, restarts k3s when told to, and takes both back if k3s does not return."""

from __future__ import annotations

import http.client
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .fileset import FileSet
from .record import Record
from .release import STAGED, discard_staged
from .service import Service, reload_units
from .system import Failure, attempt, which

TOOLS = ("kubectl", "crictl", "ctr")
VIP_UNIT = Path("/etc/systemd/system/k3s-vip.service")
VIP_CONFIG = "/etc/rancher/k3s/keepalived.conf"


@dataclass(frozen=True)
class Order:
    files: Sequence[Mapping[str, Any]]  # path, content, mode
    assets: Sequence[Mapping[str, Any]]  # name, path, mode
    binary: Path
    version: str
    restart: bool
    roll_back: bool
    enabled: bool
    kubelet_port: int | None
    timeout: int
    services: Sequence[str] = ()


def converge(order: Order) -> dict[str, Any]:
    record = Record.load()
    files = FileSet(record)
    if order.restart:
        record.restart_pending = True
        record.save()
    _retire_units(set(record.files) - {file["path"] for file in order.files})
    _write(order, files)
    reload_units()
    _prepare_kernel(files.changed)
    for name in order.services:
        Service(name).keep_running(order.timeout)
    Service().set_enabled(order.enabled)
    if order.restart:
        _restart(order, files)
    _keep_virtual_ip(files.changed)
    if order.restart or not record.restart_pending:
        files.commit()
    else:
        record.save()
    discard_staged()
    return {"changed": True, "written": files.changed, "restarted": order.restart}


def _retire_units(leaving: Collection[str]) -> None:
    """While their files exist. Only the virtual IP is stopped: another unit may hold a disk that is in use."""
    for path in map(Path, leaving):
        if path.parent == VIP_UNIT.parent and path.suffix == ".service":
            attempt("systemctl", "disable", *(["--now"] if path == VIP_UNIT else []), path.name)


def _write(order: Order, files: FileSet) -> None:
    for asset in order.assets:
        files.install(Path(asset["path"]), STAGED / asset["name"], asset["mode"], order.version)
    for file in order.files:
        files.put(Path(file["path"]), file["content"], file["mode"])
    files.remove_others({file["path"] for file in order.files})
    files.record.save()
    for tool in TOOLS:
        link = order.binary.with_name(tool)
        if not which(tool) and not link.is_symlink() and not link.exists():
            link.symlink_to(order.binary.name)


def _prepare_kernel(changed: Sequence[str]) -> None:
    """Failures pass, as they do in k3s: a module may be built in, and a container may not own the setting."""
    for path in changed:
        if path.startswith("/etc/modules-load.d/") and Path(path).exists():
            attempt("modprobe", "--all", *(line for line in Path(path).read_text().splitlines() if line[:1].isalnum()))
    for path in changed:
        if path.startswith("/etc/sysctl.d/"):
            attempt("sysctl", "--load", path)


def _restart(order: Order, files: FileSet) -> None:
    def start() -> None:
        Service().restart(order.timeout, lambda: _kubelet_obstacle(order.kubelet_port))

    try:
        start()
    except Failure as failure:
        if not order.roll_back or not files.record.undo:
            raise
        files.roll_back()
        reload_units()
        try:
            start()
        except Failure as second:
            raise Failure(
                f"{failure}\nThe old files are back, but k3s does not start with them either: {second}"
            ) from None
        files.commit()
        raise Failure(f"{failure}\nThe node has its old files and binary again, and k3s is running.") from None


def _kubelet_obstacle(port: int | None) -> str | None:
    """A server reports READY before its kubelet has read its arguments, and a bad one ends the whole process."""
    if not port:
        return None
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/healthz")
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        return f"the kubelet does not answer ({error})."
    finally:
        connection.close()
    return None if status == 200 else f"the kubelet answers {status}."


def _keep_virtual_ip(changed: Sequence[str]) -> None:
    if not VIP_UNIT.exists():
        return
    keepalived = Service(VIP_UNIT.name)
    keepalived.set_enabled(True)
    if not Service().is_active():
        return  # it is bound to k3s, so starting it would start k3s; it follows when k3s starts
    if str(VIP_UNIT) in changed or not keepalived.is_active():
        keepalived.restart(30)
    elif VIP_CONFIG in changed:
        attempt("systemctl", "reload", keepalived.name)
