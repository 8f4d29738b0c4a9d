"""What the probe found on a node, typed."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ._cluster_view import ClusterView
from ._render.config import merged_config
from ._settings.version import Version


@dataclass(frozen=True)
class MachineFacts:
    architecture: str
    os_names: Sequence[str]
    has_systemd: bool
    is_root: bool
    memory_mb: int
    free_disk_mb: int
    cgroup_version: int
    cgroup_controllers: Collection[str]
    clock_offset: float  # seconds ahead of the controller
    interfaces: Mapping[str, Sequence[str]]  # name to addresses
    default_interface: str | None
    listening_ports: Collection[int]
    package_manager: str | None
    programs: Collection[str]

    def interface_with(self, address: str) -> str | None:
        return next((name for name, addresses in self.interfaces.items() if address in addresses), None)


@dataclass(frozen=True)
class NodeFacts:
    """The defaults describe a machine that has never seen k3s."""

    machine: MachineFacts | None = None  # None for a machine that does not exist yet
    version: Version | None = None
    assets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # path to sha256 and version
    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)  # path to content and mode
    managed_files: Sequence[str] = ()
    restart_pending: bool = False
    is_running: bool = False
    is_enabled: bool = False
    vip_is_running: bool = False
    running_services: Sequence[str] = ()  # of those that were asked about; enabled too
    datastore: str | None = None
    etcd_members: Sequence[str] | None = None  # the voters, as its own data has them
    has_password: bool = False
    ca_hash: str | None = None
    token: str | None = field(default=None, repr=False)
    agent_token: str | None = field(default=None, repr=False)
    kubeconfig: str | None = field(default=None, repr=False)
    certificates: Sequence[str] = field(default=(), repr=False)
    last_snapshot: float | None = None
    cluster: ClusterView | None = None
    api_error: str | None = None

    @classmethod
    def from_probe(cls, report: Mapping[str, Any], asked: float, answered: float) -> NodeFacts:
        machine = dict(report["machine"])
        clock = machine.pop("time")
        typed: dict[str, Any] = {
            "machine": MachineFacts(**machine, clock_offset=clock - min(max(clock, asked), answered))
        }
        if report.get("version"):
            typed["version"] = Version.parse(report["version"])
        if cluster := report.get("cluster"):
            typed["cluster"] = ClusterView.from_probe(cluster)
        return cls(**{**report, **typed})

    def content(self, path: str) -> str | None:
        return self.files[path]["content"] if path in self.files else None

    @cached_property
    def config(self) -> Mapping[str, Any]:
        """config.yaml and its drop-ins, as k3s reads them."""
        return merged_config({path: file["content"] for path, file in self.files.items()})

    @property
    def flannel(self) -> Mapping[str, Any] | None:
        try:
            parsed = json.loads(self.content(str(self.config.get("flannel-conf"))) or "null")
        except ValueError:
            return None
        return parsed if isinstance(parsed, dict) else None


@dataclass(frozen=True)
class Sighting:
    """One attempt to probe a host."""

    facts: NodeFacts | None
    silence: str | None = None  # why there are no facts
    time: float = 0.0
