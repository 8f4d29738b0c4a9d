"""Keeps a node from leaving with the last copy of a Longhorn volume."""

from __future__ import annotations

from collections.abc import Collection

from .._node.system import Failure
from .api import Api, custom_objects

REPLICAS = "/apis/longhorn.io/v1beta2/namespaces/longhorn-system/replicas"


def require_copies_elsewhere(api: Api, nodes: Collection[str]) -> None:
    holders: dict[str, set[str]] = {}
    for spec in (replica["spec"] for replica in custom_objects(api, REPLICAS)):
        if spec.get("healthyAt") and not spec.get("failedAt"):
            holders.setdefault(spec["volumeName"], set()).add(spec["nodeID"])
    if stranded := sorted(volume for volume, places in holders.items() if places <= set(nodes)):
        raise Failure(
            f"The Longhorn volumes {', '.join(stranded)} have no healthy replica outside {', '.join(nodes)}. Delete "
            "them, or move them first: set allowScheduling to false and evictionRequested to true in that node's "
            "nodes.longhorn.io object."
        )
