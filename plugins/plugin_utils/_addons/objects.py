"""Kubernetes objects and chart values, as plain data."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from .._settings.documents import BASE_LOADER
from .._settings.model import Settings

SYSTEM = "kube-system"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
ON_SERVERS = {CONTROL_PLANE: "true"}  # charts default to kubeadm's empty value, which no k3s node has
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
NEVER_PRUNED = {"objectset.rio.cattle.io/prune": "false"}  # k3s leaves such an object when its manifest drops it

Object = dict[str, Any]


def make(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    metadata = {"name": name, "namespace": namespace, **{key: body.pop(key, None) for key in ("labels", "annotations")}}
    return {"apiVersion": api_version, "kind": kind, "metadata": without_empty(metadata), **body}


def secret(name: str, namespace: str, data: Mapping[str, str], **body: Any) -> Object:
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return make("v1", "Secret", name, namespace, data=encoded, **body)


def storage_class(name: str, provisioner: str, parameters: Mapping[str, str], default: str | None) -> Object:
    return make(
        "storage.k8s.io/v1",
        "StorageClass",
        name,
        annotations={DEFAULT_CLASS: str(name == default).lower()},
        provisioner=provisioner,
        allowVolumeExpansion=True,
        volumeBindingMode="WaitForFirstConsumer",  # so that the volume is made in its pod's zone
        **without_empty({"parameters": dict(parameters)}),
    )


def class_name(prefix: str, disk_type: str) -> str:
    """A class's parameters cannot be edited, so its type is part of its name."""
    return f"{prefix}-{re.sub(r'[^a-z0-9]+', '-', disk_type.lower()).strip('-') or digest(disk_type)}"


def server_tolerations(settings: Settings) -> list[Object]:
    """For a pod that has to run on a server before the cloud controller has initialised it."""
    keys = {CONTROL_PLANE, *(taint.key for node in settings.servers for taint in node.taints)}
    starting = ("node.cloudprovider.kubernetes.io/uninitialized", "node.kubernetes.io/not-ready")
    return [
        *({"key": key, "operator": "Exists"} for key in sorted(keys)),
        *({"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in starting),
    ]


def restart_on_change(cloud_config: Any) -> Object:
    """Chart values for pods that read the cloud's configuration only when they start."""
    return {"podAnnotations": {"slipway.k3s/cloud-config": digest(cloud_config)}}


def objects_in(manifest: str) -> list[Object]:
    """With every value as text. What cannot be read has none."""
    try:
        documents = [each for each in yaml.load_all(manifest, BASE_LOADER) if isinstance(each, dict)]
    except yaml.YAMLError:
        return []
    lists = (each["items"] if isinstance(each.get("items"), list) else [each] for each in documents)
    return [each for found in lists for each in found if isinstance(each, dict)]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """As Helm merges values: mappings key by key, anything else whole."""
    result = dict(base)
    for key, value in over.items():
        are_mappings = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if are_mappings else value
    return result


def without_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", {}, [])}


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:8]
