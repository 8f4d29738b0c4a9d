"""Takes k3s off a node: units, pods, firewall rules and files."""

from __future__ import annotations

from pathlib import Path

from .fileset import previous_copy
from .firewall import set_firewall_rules
from .host_entries import set_host_entries
from .installation import TOOLS
from .mounts import holds_anything, mount_points, remove_sparing_mounts
from .pods import kill_pods
from .record import STATE, Record
from .service import Service, reload_units, retire_units
from .system import attempt, write
from .trust import set_trusted_cas
from .units import UNIT, VIP_UNIT, foreign_units

NO_RESTART = Path("/run/systemd/system/k3s.service.d/slipway-leaving.conf")
FOLDERS = (
    *map(Path, ("/etc/rancher/k3s", "/etc/rancher/node", "/run/k3s", "/run/flannel")),
    *map(Path, ("/var/lib/kubelet", "/var/lib/cni")),
)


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
    return [path for path in dict.fromkeys(paths) if holds_anything(path)]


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
        remove_sparing_mounts(path, mount_points())
    reload_units()
    attempt("systemctl", "reset-failed", *units)
