"""The Kubernetes API, as far as the stand-in's controllers need it."""

import base64
import contextlib
import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import https, service

Object = dict[str, Any]

NODES = "/api/v1/nodes"
_WATCH_SECONDS = 120


class Api(https.Client):
    def patch(self, path: str, change: Object) -> Any:
        return self.json("PATCH", path, change, "application/strategic-merge-patch+json")

    def apply(self, path: str, desired: Object) -> Any:
        return self.json("PATCH", f"{path}?fieldManager=deploy&force=true", desired, "application/apply-patch+yaml")

    def find(self, path: str) -> Any:
        with tolerate(404):
            return self.get(path)
        return None

    def delete(self, path: str) -> None:
        with tolerate(404):
            self.json("DELETE", path, {"propagationPolicy": "Background"})


class Nodes:
    """All Node objects, kept current by a watch."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.by_name: dict[str, Object] = {}
        self.changed = threading.Event()
        service.every(0.5, "Waiting to watch nodes", self._watch)

    def _watch(self) -> None:
        listing = self._api.get(NODES)
        self._publish({node["metadata"]["name"]: node for node in listing["items"]})
        query = f"watch=1&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={listing['metadata']['resourceVersion']}"
        for event in self._api.stream(f"{NODES}?{query}", _WATCH_SECONDS + 10):
            if event["type"] == "ERROR":
                return
            name = event["object"]["metadata"]["name"]
            others = {key: node for key, node in self.by_name.items() if key != name}
            self._publish(others if event["type"] == "DELETED" else {**others, name: event["object"]})

    def _publish(self, nodes: dict[str, Object]) -> None:
        self.by_name = nodes  # replaced whole, so that readers need no lock
        self.changed.set()


@contextlib.contextmanager
def tolerate(*statuses: int) -> Iterator[None]:
    try:
        yield
    except https.HttpError as error:
        if error.status not in statuses:
            raise


def annotations(node: Object) -> dict[str, str]:
    return node["metadata"].get("annotations", {})


def kubeconfig(url: str, ca: Path, identity: Path) -> str:
    """In kubectl's own layout, since people edit the address in it with sed."""
    authority, certificate, key = (
        base64.b64encode(path.read_bytes()).decode() for path in (ca, identity, identity.with_suffix(".key"))
    )
    return f"""apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {authority}
    server: {url}
  name: default
contexts:
- context:
    cluster: default
    user: default
  name: default
current-context: default
kind: Config
users:
- name: default
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"""


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
