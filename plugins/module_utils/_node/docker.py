"""Docker as the runtime, through its socket: some distributions package the daemon without its client."""

from __future__ import annotations

import http.client
import json
import socket
from pathlib import Path
from typing import IO
from urllib.parse import urlencode

from .system import Failure

SOCKET = Path("/run/docker.sock")
DOCKER_FILES = tuple(Path(f"/etc/systemd/system/docker.service.d/slipway-k3s.{kind}") for kind in ("conf", "env"))
SECONDS = 900


def load_images(archive: Path) -> None:
    """k3s imports archives only into its own containerd."""
    with archive.open("rb") as stream:
        reply = _request("POST", "/images/load?quiet=1", stream)
    for line in reply.splitlines():
        if '"errorDetail"' in line or '"error"' in line:  # the second is deprecated, and may be left out
            fault = json.loads(line)
            raise Failure(f"Docker cannot load {archive.name}: {fault.get('error') or fault['errorDetail']['message']}")


def remove_pod_containers() -> None:
    """Those that the kubelet made, and no others."""
    if SOCKET.exists():
        query = urlencode({"all": 1, "filters": json.dumps({"label": ["io.kubernetes.pod.uid"]})})
        for container in json.loads(_request("GET", f"/containers/json?{query}")):
            _request("DELETE", f"/containers/{container['Id']}?force=1&v=1")


def _request(method: str, path: str, body: IO[bytes] | None = None) -> str:
    connection = http.client.HTTPConnection("docker", blocksize=2**20)
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.settimeout(SECONDS)
        connection.sock.connect(str(SOCKET))
        connection.request(method, path, body, {"Content-Type": "application/x-tar"} if body else {})
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise Failure(f"Docker does not answer at {SOCKET}: {error}") from None
    finally:
        connection.close()
    if response.status >= 300 and (method, response.status) != ("DELETE", 404):
        raise Failure(f"Docker answers {response.status} to {method} {path}: {text.strip()[:500]}")
    return text
