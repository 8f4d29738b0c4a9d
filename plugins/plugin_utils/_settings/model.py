"""The settings that the later steps work from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .version import Version

RELEASE_URL = "https://github.com/k3s-io/k3s/releases/download"


@dataclass(frozen=True)
class HostVariables:
    """One inventory host, as Ansible sees it."""

    name: str
    groups: Collection[str]
    names: Collection[str]  # of every variable that the host has
    read: Callable[[str], Any]  # the templated, plain value; slow, and raises ValueError when it cannot be rendered


@dataclass(frozen=True)
class Taint:
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True)
class Release:
    """Where k3s comes from and where it goes."""

    url: str = RELEASE_URL  # k3s_release_url: assets are at <url>/<version>/<asset>
    folder: str | None = None  # k3s_release_dir, on the controller: <folder>/<version>/<asset> or <folder>/<asset>
    images: bool = False  # k3s_release_images: also take the image archive from the URL
    bin_dir: str = "/usr/local/bin"


@dataclass(frozen=True)
class NodeSettings:
    host: str  # the inventory name
    name: str  # the Kubernetes name
    role: str  # server or agent
    # config.yaml as the user's variables give it, typed, with only the keys that this role accepts. It never has the
    # keys that the planner owns: server, cluster-init and the tokens. Unset stays unset.
    config: Mapping[str, Any]
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    ip: tuple[str, ...] = ()  # ip, ip6
    access_ip: tuple[str, ...] = ()
    flannel_interface: str | None = None  # an interface's name or one of its addresses
    environment: Mapping[str, str] = field(default_factory=dict)  # for k3s.service.env
    release: Release = field(default_factory=Release)
    skipped_checks: frozenset[str] = frozenset()  # k3s_preflight_skip

    @property
    def is_server(self) -> bool:
        return self.role == "server"

    @property
    def data_dir(self) -> str:
        return str(self.config.get("data-dir", "/var/lib/rancher/k3s"))


@dataclass(frozen=True)
class Flannel:
    """None means unset: the live value holds, or else k3s's default."""

    backend: str | None = None  # vxlan, host-gw, wireguard-native, routed (by the cloud) or none
    port: int | None = None
    vni: int | None = None
    mtu: int | None = None  # of the underlay, as flannel takes it
    direct_routing: bool = False


@dataclass(frozen=True)
class ApiEndpoint:
    address: str | None = None  # k3s_api_endpoint: for the kubeconfig and the certificate
    port: int | None = None  # of that endpoint, when it is not the servers' port
    virtual_ip: str | None = None  # k3s_api_vip: an address that the servers hold in turn
    virtual_ip_interface: str | None = None
    virtual_ip_holder: str = "keepalived"  # or kube-vip


@dataclass(frozen=True)
class Operations:
    start_timeout: int = 300  # k3s_start_timeout: seconds for one node to start and join
    proof: bool = True  # k3s_proof
    proof_timeout: int = 180  # k3s_proof_timeout
    proof_image: str | None = None  # k3s_proof_image
    agent_batch: int = 1  # k3s_agent_batch: running agents restarted at once
    drain_timeout: int = 360  # drain_timeout


@dataclass(frozen=True)
class Settings:
    cluster_id: str  # what `confirm` has to say
    nodes: Mapping[str, NodeSettings]  # by inventory name, in inventory order
    version: Version | None = None  # unset never moves a running cluster
    token: str | None = field(default=None, repr=False)
    agent_token: str | None = field(default=None, repr=False)
    flannel: Flannel = field(default_factory=Flannel)
    api: ApiEndpoint = field(default_factory=ApiEndpoint)
    operations: Operations = field(default_factory=Operations)

    @property
    def servers(self) -> list[NodeSettings]:
        return [node for node in self.nodes.values() if node.is_server]

    @property
    def agents(self) -> list[NodeSettings]:
        return [node for node in self.nodes.values() if not node.is_server]
