"""What a server's probe found in the Kubernetes API, typed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NodeView:
    """A Node object, as module_utils._kube.view summarises it."""

    name: str
    ready: bool
    reason: str
    seconds_in_state: int
    version: str | None
    addresses: Sequence[str]
    pod_subnets: Sequence[str]
    runs_api: bool
    runs_etcd: bool
    votes: bool
    labels: Mapping[str, str]
    taints: Sequence[str]
    managed: Mapping[str, Any] | None
    cordoned_by_us: bool
    healing: Mapping[str, Any] | None


@dataclass(frozen=True)
class ClusterView:
    nodes: Mapping[str, NodeView]
    holder: str | None = None
    lock_seconds: int = 0
    proven: bool = False

    @classmethod
    def from_probe(cls, report: Mapping[str, Any]) -> ClusterView:
        return cls(**{**report, "nodes": {node["name"]: NodeView(**node) for node in report["nodes"]}})
