"""Everything that the planner needs to know about one node, read in one call."""

from __future__ import annotations

import re
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._kube.view import view_cluster
from .etcd_members import voting_members
from .machine import describe_machine
from .record import Record
from .release import version_of
from .service import Service
from .system import read, sha256

CONFIG_DROP_INS = Path("/etc/rancher/k3s/config.yaml.d")
KUBECONFIG = Path("/etc/rancher/k3s/k3s.yaml")
NODE_PASSWORD = Path("/etc/rancher/node/password")


def probe(
    data_dir: Path, binary: Path, paths: Sequence[str], programs: Sequence[str], services: Sequence[str]
) -> dict[str, Any]:
    machine = describe_machine(data_dir, programs)
    if not machine["is_root"]:
        return {"machine": machine}
    record = Record.load()
    unit = Service().status()
    server = data_dir / "server"
    drop_ins = [str(path) for path in CONFIG_DROP_INS.glob("*.y*ml")]
    assets = {str(path): record.asset(path) for path in (binary, *map(Path, record.assets))}
    installed = assets[str(binary)]
    is_running = unit.get("ActiveState") == "active"
    return {
        "machine": machine,
        "version": installed and (installed["version"] or version_of(binary)),
        "assets": {path: asset for path, asset in assets.items() if asset},
        "files": {path: found for path in {*paths, *record.files, *drop_ins} if (found := _file(Path(path)))},
        "managed_files": record.files,
        "restart_pending": record.restart_pending,
        "is_running": is_running,
        "is_enabled": unit.get("UnitFileState") == "enabled",
        "vip_is_running": Path("/run/k3s-vip").is_dir(),
        "running_services": [name for name in services if Service(name).is_kept_running()],
        "datastore": _datastore(server),
        "etcd_members": voting_members(server),
        "has_password": NODE_PASSWORD.exists(),
        "ca_hash": _ca_hash(server / "token", data_dir / "agent/server-ca.crt"),
        "token": _secret(server / "token"),
        "agent_token": _secret(server / "agent-token"),
        "kubeconfig": read(KUBECONFIG),
        "certificates": _certificates(data_dir),
        "last_snapshot": max((path.stat().st_mtime for path in server.glob("db/snapshots/*")), default=None),
        **(view_cluster() if is_running and KUBECONFIG.exists() else {}),
    }


def _file(path: Path) -> dict[str, Any] | None:
    content = read(path)
    return None if content is None else {"content": content, "mode": stat.S_IMODE(path.stat().st_mode)}


def _secret(path: Path) -> str | None:
    return (read(path) or "").strip() or None


def _datastore(server: Path) -> str | None:
    if (server / "db/etcd/member/wal").exists():
        return "etcd"
    return "sqlite" if (server / "db/state.db").exists() else None


def _ca_hash(token: Path, agent_ca: Path) -> str | None:
    """As in a secure token. For a chain k3s hashes the root alone, which only a server's token tells us."""
    if match := re.match(r"K10([0-9a-f]{64})::", read(token) or ""):
        return match[1]
    certificates = (read(agent_ca) or "").count("BEGIN CERTIFICATE")
    return sha256(agent_ca) if certificates == 1 else "chain" if certificates else None


def _certificates(data_dir: Path) -> list[str]:
    """Leaf certificates that last until the next start at least; the controller reads their dates."""
    paths = ("server/tls/serving-kube-apiserver.crt", "server/tls/client-admin.crt", "agent/client-kubelet.crt")
    return [content for path in paths if (content := read(data_dir / path))]
