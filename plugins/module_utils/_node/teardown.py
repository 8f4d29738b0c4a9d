"""Takes k3s off a node: processes, mounts, links, firewall rules and files."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .converge import TOOLS, VIP_UNIT, retire_units
from .docker import remove_pod_containers
from .fileset import previous_copy
from .firewall import set_firewall_rules
from .host_entries import set_host_entries
from .record import STATE, Record
from .service import Service, reload_units
from .system import SEARCH_PATH, Failure, attempt, read, run, write
from .trust import set_trusted_cas
from .units import UNIT, foreign_units

NO_RESTART = Path("/run/systemd/system/k3s.service.d/slipway-leaving.conf")
LINKS = ("cni0", "kube-ipvs0", "flannel-wg", "flannel-wg-v6")
POD_MOUNTS = ("/run/k3s/", "/var/lib/kubelet/pods/", "/var/lib/kubelet/plugins/", "/run/netns/cni-")
FOLDERS = (
    *map(Path, ("/etc/rancher/k3s", "/etc/rancher/node", "/run/k3s", "/run/flannel")),
    *map(Path, ("/var/lib/kubelet", "/var/lib/cni")),
)
PROCESSES, NAMESPACES = Path("/proc"), Path("/run/netns")


def stop_for_good(at_once: bool) -> None:
    """A removed etcd member exits, and would join again if systemd restarted it."""
    Service().set_enabled(False)
    Service(VIP_UNIT.name).stop()
    if at_once:
        Service().stop()
    else:
        write(NO_RESTART, "[Service]\nRestart=no\n", 0o644)
        reload_units()


def traces(data_dir: Path, binary: Path) -> list[Path]:
    """The files and folders that wipe() removes. The record goes last, so that a killed wipe can be finished."""
    record = Record.load()
    links = [link for link in map(binary.with_name, TOOLS) if link.is_symlink() and link.resolve() == binary.resolve()]
    files = [*map(Path, (*record.files, *record.assets)), UNIT]
    files += [path for unit in foreign_units() for path in unit.files] + [binary.with_name("k3s-killall.sh")]
    previous = [previous_copy(path) for path in (*files, *map(Path, record.undo))]
    paths = [*links, binary, *files, *previous, NO_RESTART, data_dir, *FOLDERS, STATE]
    return [path for path in dict.fromkeys(paths) if _holds_anything(path)]


def wipe(data_dir: Path, binary: Path) -> None:
    record = Record.load()
    units = [VIP_UNIT.name, UNIT.name, *(unit.path.name for unit in foreign_units())]
    for service in (*map(Service, units), Service()):
        service.stop()
        service.set_enabled(False)
    retire_units(record.files)
    kill_pods(data_dir)
    set_firewall_rules([], record.firewall_interface, record)
    set_trusted_cas([], record)
    set_host_entries([])
    for path in traces(data_dir, binary):
        _remove_sparing_mounts(path, _mount_points())
    reload_units()
    attempt("systemctl", "reset-failed", *units)


def kill_pods(data_dir: Path) -> None:
    """What stopping the unit leaves behind."""
    if "docker.service" in (read(UNIT) or "") and Service("docker.service").is_active():
        remove_pod_containers()
    for process in _pod_processes(data_dir):
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    for mount in sorted(_mount_points(), reverse=True):
        if mount.startswith(POD_MOUNTS):
            attempt("umount", "--force", "--lazy", mount)
    if busy := [mount for mount in _mount_points() if mount.startswith(POD_MOUNTS)]:
        raise Failure(f"{busy[0]} cannot be unmounted. No data was removed, since it may be a volume.")
    for namespace in NAMESPACES.glob("cni-*"):
        namespace.unlink()
    for link in json.loads(run("ip", "-json", "link")):
        if link.get("master") == "cni0" or link["ifname"] in LINKS or re.match(r"flannel(-v6)?\.", link["ifname"]):
            attempt("ip", "link", "delete", link["ifname"])
    # A host without iptables of its own has its rules from the copy that k3s brings.
    bundled = {"PATH": f"{SEARCH_PATH}:{data_dir}/data/current/bin:{data_dir}/data/current/bin/aux"}
    for family in ("iptables", "ip6tables"):
        rules = attempt(f"{family}-save", environment=bundled).stdout.splitlines()
        kept = [rule for rule in rules if not re.search(r"KUBE-|CNI-|(?i:flannel)", rule)]
        if kept != rules:
            run(f"{family}-restore", stdin="\n".join([*kept, ""]), environment=bundled)


def _pod_processes(data_dir: Path) -> list[int]:
    """The runtime that k3s unpacked, its shims, and all their descendants."""
    children: dict[int, list[int]] = {}
    found = []
    for folder in PROCESSES.glob("[0-9]*"):
        with suppress(OSError, IndexError):
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(folder.name))
            if os.readlink(folder / "exe").startswith(f"{data_dir.resolve()}/data/") or (
                (folder / "cmdline").read_bytes().startswith(os.fsencode(f"{data_dir}/data/"))
            ):
                found.append(int(folder.name))
    for process in found:
        found += [child for child in children.get(process, ()) if child not in found]
    return found


def _mount_points() -> list[str]:
    escaped = [line.split()[4] for line in (read(PROCESSES / "self/mountinfo") or "").splitlines()]
    return [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path) for path in escaped]


def _holds_anything(path: Path) -> bool:
    if str(path) in _mount_points():
        return any(entry.name != "lost+found" for entry in path.iterdir())
    return os.path.lexists(path)


def _remove_sparing_mounts(path: Path, mounts: Sequence[str]) -> None:
    """A disk mounted at the folder is emptied. One mounted below it is somebody's volume, and is left alone."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    real = str(path.resolve())
    if real not in mounts and not any(mount.startswith(f"{real}/") for mount in mounts):
        shutil.rmtree(path)
        return
    for entry in path.iterdir():
        if entry.name != "lost+found" and (entry.is_symlink() or str(entry.resolve()) not in mounts):
            _remove_sparing_mounts(entry, mounts)
