"""`k3s crictl`: the listing commands, asked of containerd's CRI service. Neither Debian nor conda-forge has crictl."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from . import log
from .cli import CONTAINERD_SOCKET
from .log import Fatal

Message = dict[int, list[Any]]
Row = dict[str, Any]

_CONTAINER_STATES = ("CONTAINER_CREATED", "CONTAINER_RUNNING", "CONTAINER_EXITED", "CONTAINER_UNKNOWN")
_POD_STATES = ("SANDBOX_READY", "SANDBOX_NOTREADY")
_FLAGS = {"-a", "--all", "-q", "--quiet", "-o", "--output", "json", "-ojson", "-o=json", "--output=json"}


def main(arguments: list[str]) -> None:
    command, flags = "".join(arguments[:1]), set(arguments[1:])
    if command not in ("images", "image", "img", "ps", "pods") or flags - _FLAGS:
        raise log.not_implemented(
            f"`crictl {' '.join(arguments)}`; it has images, ps and pods, with -a, -q and -o json"
        )
    if command == "ps":
        key, rows = "containers", list(_containers(bool(flags & {"-a", "--all"})))
        table = [("CONTAINER", "STATE", "NAME", "POD ID")]
        table += [(row["id"][:13], _state(row), row["metadata"]["name"], row["podSandboxId"][:13]) for row in rows]
    elif command == "pods":
        key, rows = "items", list(_pods())
        table = [("POD ID", "STATE", "NAME", "NAMESPACE")]
        table += [(row["id"][:13], _state(row), row["metadata"]["name"], row["metadata"]["namespace"]) for row in rows]
    else:
        key, rows = "images", list(_images())
        table = [("IMAGE", "TAG", "IMAGE ID", "SIZE")]
        table += [(*tag.rsplit(":", 1), row["id"][7:20], row["size"]) for row in rows for tag in row["repoTags"]]
    if any(flag.endswith("json") for flag in flags):
        print(json.dumps({key: rows}, indent=2))
    elif flags & {"-q", "--quiet"}:
        print("".join(f"{row['id']}\n" for row in rows), end="")
    else:
        print("\n".join("".join(f"{cell:<20}   " for cell in line).rstrip() for line in table))


def decode(data: bytes) -> Message:
    """A protobuf message as its fields by number. CRI's listings hold only integers and byte strings."""
    fields: Message = defaultdict(list)
    stream = iter(data)
    while tag := _varint(stream):
        number = _varint(stream)
        fields[tag >> 3].append(bytes(next(stream) for _ in range(number)) if tag & 7 == 2 else number)
    return fields


def _varint(stream: Iterator[int]) -> int:
    value = 0
    for position, byte in enumerate(stream):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            break
    return value


def _list(method: str) -> list[Message]:
    curl = ["curl", "--silent", "--show-error", "--http2-prior-knowledge", "--noproxy", "*", "--max-time", "10"]
    curl += ["--unix-socket", CONTAINERD_SOCKET, "--header", "content-type: application/grpc", "--data-binary", "@-"]
    empty_frame = bytes(5)
    result = subprocess.run([*curl, f"http://localhost/runtime.v1.{method}"], input=empty_frame, capture_output=True)
    if result.returncode or not result.stdout:
        raise Fatal(f"validate service connection: unix://{CONTAINERD_SOCKET}: {result.stderr.decode().strip()}")
    return [decode(item) for item in sorted(decode(result.stdout[len(empty_frame) :])[1])]


def _images() -> Iterator[Row]:
    for image in _list("ImageService/ListImages"):
        yield {"id": _text(image, 1), "repoTags": [tag.decode() for tag in image[2]], "size": str(sum(image[4]))}


def _containers(everything: bool) -> Iterator[Row]:
    for item in _list("RuntimeService/ListContainers"):
        state = _CONTAINER_STATES[sum(item[6])]
        if everything or state == "CONTAINER_RUNNING":
            metadata = decode(item[3][0])
            yield {
                "id": _text(item, 1),
                "podSandboxId": _text(item, 2),
                "metadata": {"name": _text(metadata, 1), "attempt": sum(metadata[2])},
                "imageRef": _text(item, 5),
                "state": state,
                "labels": {_text(pair, 1): _text(pair, 2) for pair in map(decode, item[8])},
            }


def _pods() -> Iterator[Row]:
    for pod in _list("RuntimeService/ListPodSandbox"):
        metadata = decode(pod[2][0])
        names = {"name": _text(metadata, 1), "uid": _text(metadata, 2), "namespace": _text(metadata, 3)}
        yield {"id": _text(pod, 1), "metadata": names, "state": _POD_STATES[sum(pod[3])]}


def _text(message: Message, field: int) -> str:
    return b"".join(message[field]).decode()


def _state(row: Row) -> str:
    return row["state"].partition("_")[2].title().replace("Notready", "NotReady")
