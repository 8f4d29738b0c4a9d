"""A client of etcd's JSON gateway."""

import base64
import ssl
from typing import Any

from . import https

Member = dict[str, Any]

LOCAL = "https://127.0.0.1:2379"


class Etcd:
    """Asks each of `urls` in turn until one answers."""

    def __init__(self, urls: list[str], tls: ssl.SSLContext, timeout: float = 3) -> None:
        self.urls, self.tls, self._timeout = urls, tls, timeout
        self._local = https.Session(LOCAL, tls, timeout)

    def members(self) -> list[Member]:
        blank = {"name": "", "clientURLs": [], "isLearner": False}  # the gateway leaves out empty fields
        return [blank | member for member in self._call("cluster/member/list")["members"]]

    def add_learner(self, peer_url: str) -> list[Member]:
        return self._call("cluster/member/add", peerURLs=[peer_url], isLearner=True)["members"]

    def promote(self, member: Member) -> None:
        self._call("cluster/member/promote", ID=member["ID"])

    def remove(self, member: Member) -> None:
        self._call("cluster/member/remove", ID=member["ID"])

    def move(self, member: Member, peer_url: str) -> None:
        self._call("cluster/member/update", ID=member["ID"], peerURLs=[peer_url])

    def status(self) -> dict[str, Any]:
        return self._call("maintenance/status")

    def leads(self) -> bool:
        status = self.status()
        return status.get("leader") == status["header"]["member_id"]

    def read(self, prefix: str) -> dict[str, bytes]:
        """Every key under `prefix`, without it. This takes a quorum."""
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        found = self._call("kv/range", key=_encode(prefix.encode()), range_end=_encode(end.encode())).get("kvs", [])
        pairs = ((base64.b64decode(item["key"]).decode(), base64.b64decode(item.get("value", ""))) for item in found)
        return {key.removeprefix(prefix): value for key, value in pairs}

    def put(self, key: str, value: bytes) -> None:
        self._call("kv/put", key=_encode(key.encode()), value=_encode(value))

    def delete(self, key: str) -> None:
        self._call("kv/deleterange", key=_encode(key.encode()))

    def _call(self, method: str, **arguments: object) -> Any:
        failure = OSError("no etcd member is known")
        for url in self.urls:
            try:
                client = self._local if url == LOCAL else https.Client(url, self.tls, timeout=self._timeout)
                return client.json("POST", f"/v3/{method}", arguments)
            except OSError as error:
                failure = error
        raise failure


def voter_urls(members: list[Member]) -> list[str]:
    return [url for member in members if not member["isLearner"] for url in member["clientURLs"]]


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()
